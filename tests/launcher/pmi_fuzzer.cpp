// Whatever a rank writes, the server answers or blames that rank. The client's parser then reads
// the answers, and the input too, as a foreign server might send it.
#include <sys/socket.h>

#include <cstdint>
#include <cstdlib>

#include "launcher/daemon/pmi_server.hpp"
#include "launcher/process/pipe_ends.hpp"
#include "runtime/bootstrap/pmi_client.hpp"

namespace ringrun::detail {
namespace {

constexpr int kFuzzedRank = 3;

std::string serve_requests(std::string_view requests) {
  control::EventLoop loop;
  const HostPlan plan{.size = 4, .ranks = {kFuzzedRank}, .programs = {{.command = {"app"}}}};
  std::string keys;
  PmiServer server(loop.io(), plan, "job", [&keys](const DaemonMessage& message) {
    if (message.type == MessageType::barrier_in) keys = message.text;
    const bool is_right_blame =
        message.rank == kFuzzedRank && message.value > 0 && message.value < 256;
    if (message.type == MessageType::rank_fault && !is_right_blame) std::abort();
  });
  const Descriptor socket = server.open(kFuzzedRank);
  ::send(socket.get(), requests.data(), requests.size(), MSG_DONTWAIT);
  server.close(kFuzzedRank);
  server.take_keys(keys);
  server.take_keys(requests);
  server.leave_barrier();
  return std::string(read_available(socket.get()).value_or(""));
}

void read_replies(std::string_view lines) {
  for (const std::string_view line : split(lines, '\n')) {
    try {
      if (control::parse_pmi_reply(line, "get_result").at("cmd") != "get_result") std::abort();
    } catch (const Error& error) {
      if (error.fault() != Fault::system) std::abort();
    }
  }
}

}  // namespace
}  // namespace ringrun::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  read_replies(serve_requests(input));
  read_replies(input);
  return 0;
}
