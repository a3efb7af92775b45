#pragma once

namespace ringrun::detail {

// `ringrun daemon job`: reads an order on standard input, and serves that job on this host under a
// keeper. Returns the exit status. Whoever started it closes standard input when done with it.
int serve_one_job();

}  // namespace ringrun::detail
