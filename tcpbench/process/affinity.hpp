#pragma once

namespace ringrun::detail::tcpbench {

// Keeps this thread, and those that it starts from now on, on one CPU. Throws TestRefused.
void run_on_cpu(int cpu);

}  // namespace ringrun::detail::tcpbench
