#include "launcher/hosts/host_fields.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

constexpr std::array<std::string_view, 10> kHostKeys{
    "host",        "slots",  "max_slots",    "user", "ssh_port",
    "daemon_port", "device", "ringrun_path", "env",  "spare"};

[[noreturn]] void refuse_field(std::string_view key, std::string_view value,
                               std::string_view remedy, std::string_view detail = "") {
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}{}", key, quote(value), detail),
              remedy);
}

// These words are given to ssh and srun, which may put them in a ProxyCommand. So they may hold
// nothing that a shell or an option parser would interpret.
std::string plain_word(std::string_view key, std::string_view value, std::string_view marks) {
  constexpr std::size_t kMostBytes = 255;
  const auto is_plain = [marks](char letter) {
    return std::isalnum(letter & 0xff) != 0 || marks.find(letter) != std::string_view::npos;
  };
  if (value.starts_with('-')) refuse_field(key, value, "a name must not start with '-'");
  if (std::ranges::any_of(value, [](char letter) { return (letter & 0x80) != 0; })) {
    refuse_field(key, value, "retype it, as it may be an invisible space or a look-alike dash",
                 ", which has a character that is not ASCII");
  }
  if (value.empty() || value.size() > kMostBytes || !std::ranges::all_of(value, is_plain)) {
    refuse_field(key, value, "give 1 to 255 letters, digits or any of " + quote(marks));
  }
  return std::string(value);
}

void set_host_name(Host& host, std::string_view value) {
  if (const std::size_t at = value.rfind('@'); at != std::string_view::npos) {
    set_host_field(host, "user", value.substr(0, at));
    value.remove_prefix(at + 1);
  }
  if (value.starts_with('[') && value.ends_with(']')) value = value.substr(1, value.size() - 2);
  const bool is_ipv6 = is_ipv6_address(value);
  if (!is_ipv6 && value.find(':') != std::string_view::npos) {
    refuse_field(
        "host", value,
        "give a port as ssh_port or daemon_port, a count as slots, and an adapter as device");
  }
  host.name = plain_word("host", value, is_ipv6 ? ".-_:%" : ".-_");
}

}  // namespace

std::vector<std::string_view> split_at_blanks(std::string_view line) {
  std::vector<std::string_view> words;
  while (!(line = trim(line)).empty()) {
    words.push_back(line.substr(0, line.find_first_of(" \t")));
    line.remove_prefix(words.back().size());
  }
  return words;
}

bool is_ipv6_address(std::string_view text) {
  const std::size_t zone = text.find('%');
  in6_addr address{};
  return text.find(':', zone) == std::string_view::npos &&
         ::inet_pton(AF_INET6, std::string(text.substr(0, zone)).c_str(), &address) == 1;
}

void check_host_key(std::string_view key) {
  if (std::ranges::count(kHostKeys, key) != 0) return;
  throw Error(Fault::invalid_argument, "unknown key " + quote(key),
              fmt::format("use {}", fmt::join(kHostKeys, ", ")));
}

void set_host_field(Host& host, std::string_view key, std::string_view value) {
  check_host_key(key);
  value = trim(value);
  if (key == "host") {
    set_host_name(host, value);
  } else if (key == "slots" || key == "max_slots") {
    (key == "slots" ? host.slots : host.max_slots) = parse_integer(value, key, 1, kMostRanks);
  } else if (key == "ssh_port" || key == "daemon_port") {
    (key == "ssh_port" ? host.ssh_port : host.daemon_port) =
        parse_integer(value, key, 1, UINT16_MAX);
  } else if (key == "user") {
    host.user = plain_word(key, value, ".-_@");
  } else if (key == "device") {
    host.device.clear();
    for (const std::string_view name : split(value, ',')) {
      host.device += (host.device.empty() ? "" : ",") + plain_word(key, trim(name), ".-_");
    }
  } else if (key == "spare") {
    const std::string word = lower_case(value);
    if (word != "true" && word != "false") refuse_field(key, value, "give true or false");
    host.is_spare = word == "true";
  } else if (key == "env") {
    refuse_field(key, value, R"(give a JSON object, such as {"OMP_NUM_THREADS": "4"})");
  } else if (value.starts_with('/') && value.find_first_of({"\0\n", 2}) == std::string_view::npos) {
    host.ringrun_path = value;
  } else {
    refuse_field(key, value, "give the absolute path of the ringrun program on that host");
  }
}

void set_host_variable(Host& host, const std::string& name, const std::string& value) {
  if (name.empty() || name.find('=') != std::string::npos ||
      (name + value).find('\0') != std::string::npos) {
    throw Error(Fault::invalid_argument, "env cannot hold the variable " + quote(name),
                "a name has no '=', and neither name nor value has a NUL");
  }
  host.variables[name] = value;
}

void append_host(std::vector<Host>& hosts, Host host) {
  if (host.name.empty()) {
    throw Error(Fault::invalid_argument, "the key 'host' is missing", "give a name or an address");
  }
  host.slots_are_given = host.slots != 0 || host.max_slots < kMostRanks;
  if (host.slots == 0) host.slots = host.max_slots < kMostRanks ? host.max_slots : 1;
  if (host.slots > host.max_slots) {
    throw Error(Fault::invalid_argument, "slots is more than max_slots",
                "lower one or raise the other");
  }
  if (host.daemon_port != 0 && (host.ssh_port != 0 || !host.user.empty())) {
    throw Error(Fault::invalid_argument, "daemon_port cannot go with user or ssh_port",
                "a standing daemon runs jobs as its own user, with no ssh");
  }
  if (hosts.size() >= kMostHosts) {
    throw Error(Fault::invalid_argument, fmt::format("there are more than {} entries", kMostHosts),
                "use slots in place of repeated hosts");
  }
  hosts.push_back(std::move(host));
}

}  // namespace ringrun::detail
