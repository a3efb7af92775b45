#include "launcher/modes/store/scratch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/json.hpp"
#include "base/net/address.hpp"
#include "base/text.hpp"
#include "launcher/process/spawn.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

std::vector<std::string> server_flags_for(const Options& options) {
  const VerbsSettings& verbs = options.verbs;
  std::vector<std::string> flags{"--transport=" + std::string(name_of(options.transport))};
  if (!verbs.device.empty()) flags.push_back("--device=" + verbs.device);
  const auto add = [&flags](const char* flag, const auto& value) {
    if (value) flags.push_back(fmt::format("{}{}", flag, *value));
  };
  add("--device-port=", verbs.port);
  add("--gid-index=", verbs.gid_index);
  add("--mtu=", verbs.mtu_bytes);
  add("--traffic-class=", verbs.traffic_class);
  add("--service-level=", std::optional(verbs.service_level));
  add("--pkey-index=", verbs.pkey_index);
  add("--rdma-timeout=", verbs.timeout_seconds);
  if (!verbs.relaxed_ordering) flags.emplace_back("--relaxed-ordering=off");
  if (const PortRange ports = options.port_range; ports.first != 0) {
    flags.push_back(fmt::format("--port-range={}-{}", ports.first, ports.last));
  }
  return flags;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t at = 0; at < words.size(); ++at) pointers[at] = words[at].data();
  return pointers;
}

}  // namespace

ScratchFolder::ScratchFolder(std::string parent) {
  const char* usual = std::getenv("TMPDIR");
  if (parent.empty()) parent = usual != nullptr && *usual != '\0' ? usual : "/tmp";
  path_ = parent + "/.ringrun-bench-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) {
    throw_system_error("make a folder in " + quote(parent), "give another with --dir");
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

ScratchServer::ScratchServer(const std::string& folder, const Options& options,
                             const std::string& address)
    : credentials_{random_hex(10), random_hex(20)} {
  std::vector<std::string> words = server_flags_for(options);
  words.insert(words.begin(), {"ringrun-store", "store serve", "--json",
                               "--listen=" + join_host_port(address, 0)});
  words.insert(words.end(), {"--", folder});
  Environment environment = current_environment();
  environment["AWS_ACCESS_KEY_ID"] = credentials_.access_key;
  environment["AWS_SECRET_ACCESS_KEY"] = credentials_.secret_key;
  std::vector<std::string> assignments;
  assignments.reserve(environment.size());
  for (const auto& [name, value] : environment) {
    assignments.emplace_back(name).append("=").append(value);
  }
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variables = pointers_to(assignments);

  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throw_system_error("make a pipe");
  const Descriptor from_server(ends[0]);
  Descriptor to_parent(ends[1]);
  pid_ = ::fork();  // a worker has threads, so the child must not allocate
  if (pid_ < 0) throw_system_error("start a server");
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::setpgid(0, 0);  // Ctrl-C is for the benchmark, which needs its server to the end
    ::dup2(to_parent.get(), STDOUT_FILENO);
    ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    ::execve("/proc/self/exe", arguments.data(), variables.data());
    ::_exit(127);
  }
  to_parent.reset();

  std::string text;
  for (char next = 0; !text.ends_with("\n}") && ::read(from_server.get(), &next, 1) == 1;) {
    text += next;
  }
  auto document = parse_json_message<nlohmann::json>(text);
  if (!document.is_object()) document = nlohmann::json::object();
  endpoint_ = document.value("endpoint", "");
  if (!endpoint_.empty()) return;
  stop();
  throw Error(Fault::system, "cannot start a server: " + document.value("error", "it ended"));
}

void ScratchServer::stop() noexcept {
  if (pid_ <= 1) return;
  ::kill(pid_, SIGKILL);  // its data is about to be deleted, so nothing is worth finishing
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
}

}  // namespace ringrun::detail::store
