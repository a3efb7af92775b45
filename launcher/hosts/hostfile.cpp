#include "launcher/hosts/hostfile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "launcher/hosts/host_fields.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// The length of the path that starts `text`, after an '='. A comment's mark belongs to the path
// where more of the path follows it, as in /opt//bin/ringrun and /opt/c#/ringrun.
std::size_t path_length(char previous, std::string_view text) {
  if (previous != '=' || !text.starts_with('/')) return 0;
  std::size_t end = 0;
  while (end < text.size() && (text[end] & 0xff) > ' ' && !text.substr(end).starts_with("/*"))
    ++end;
  std::string_view word = text.substr(0, end);
  word = word.substr(0, word.find('#', word.rfind('/')));
  return word.size() - (word.ends_with("//") ? 2 : 0);
}

bool looks_like_json(std::string_view text) {
  text = trim(text);
  // An IPv6 address in brackets starts a text hostfile.
  return text.starts_with('{') || (text.starts_with('[') && text.find_first_of("{\"") != kNowhere);
}

// Takes a word, which ends at a blank or an '=', and the blanks after it.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t="));
  text = trim(text.substr(word.size()));
  return word;
}

// Open MPI has several spellings for each of its keys.
std::string usual_key(std::string_view spelling) {
  std::string key = lower_case(spelling);
  std::replace(key.begin(), key.end(), '-', '_');
  for (const std::string count : {"slots", "cpu", "count"}) {
    if (key == count) return "slots";
    if (key == "max_" + count || key == count + "_max") return "max_slots";
  }
  if (key == "username" || key == "user_name") return "user";
  return key == "port" ? "ssh_port" : key;
}

// "[user@]host[:slots[:device[:port]]]": MPICH's form, to which MVAPICH adds the adapter. Returns
// the keys that it has set.
std::set<std::string> read_host_word(std::string_view word, Host& host) {
  const std::size_t name_begin = word.rfind('@') + 1;
  const std::size_t bracket = word.find(']', name_begin);
  const std::size_t colon = is_ipv6_address(word.substr(name_begin))
                                ? kNowhere
                                : word.find(':', bracket == kNowhere ? name_begin : bracket);
  set_host_field(host, "host", word.substr(0, colon));
  std::set<std::string> keys;
  if (!host.user.empty()) keys.emplace("user");
  if (colon == kNowhere) return keys;

  const std::vector<std::string_view> fields = split(word.substr(colon + 1), ':');
  if (fields.size() > 3 || (fields.size() > 1 && fields[0].empty())) {
    throw Error(Fault::invalid_argument, "host cannot be " + quote(word),
                "give an IPv6 address, or NAME[:SLOTS[:DEVICE[:PORT]]]");
  }
  set_host_field(host, *keys.emplace("slots").first, fields[0]);
  if (fields.size() > 1) set_host_field(host, *keys.emplace("device").first, fields[1]);
  if (fields.size() > 2) {
    const auto port = parse_integer(fields[2], "the device's port", 1, UINT8_MAX);
    set_host_variable(host, "RINGRUN_DEVICE_PORT", std::to_string(port));
  }
  return keys;
}

void warn_once(Hostfile& about, const std::string& warning) {
  if (std::ranges::count(about.warnings, warning) == 0) about.warnings.push_back(warning);
}

// "HOST [key=value]..."
void read_text_entry(std::string_view text, Hostfile& into) {
  Host host{.slots = 0};
  std::set<std::string> keys = read_host_word(take_word(text), host);
  while (!text.empty()) {
    const std::string_view word = take_word(text);
    if (!text.starts_with('=')) {
      throw Error(Fault::invalid_argument, "unexpected " + quote(word),
                  "write one host on a line, as `NAME slots=N` or `NAME:N`");
    }
    text = trim(text.substr(1));
    const std::string_view value = take_word(text);
    const std::string key = usual_key(word);
    if (key == "binding" || key == "ifhn") {
      warn_once(
          into,
          "MPICH's binding= and ifhn= are ignored: use --bind, and addresses are found by trying");
      continue;
    }
    set_host_field(host, key, value);
    if (!keys.insert(key).second) {
      warn_once(into,
                fmt::format("an entry of the hosts gives {} twice, and the last one counts", key));
    }
  }
  append_host(into.hosts, std::move(host));
}

void read_text_entries(std::string_view text, char separator, Hostfile& into, std::size_t& line) {
  for (line = 1; !text.empty(); ++line) {
    const std::string_view entry = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(entry.size() + 1, text.size()));
    if (!trim(entry).empty()) read_text_entry(trim(entry), into);
  }
}

// `file` has a host for each entry.
Hostfile with_merged_entries(Hostfile file) {
  Hostfile merged = merge_entries(file.hosts);
  merged.warnings = std::move(file.warnings);
  return merged;
}

}  // namespace

Hostfile merge_entries(const std::vector<Host>& entries) {
  if (entries.empty()) {
    throw Error(Fault::invalid_argument, "no host is named", "list at least one");
  }
  std::map<Host::Settings, std::pair<const std::vector<Host>*, int>> place_of;
  Hostfile merged;
  for (const Host& entry : entries) {
    std::vector<Host>& hosts = entry.is_spare ? merged.spares : merged.hosts;
    const auto [found, is_new] =
        place_of.emplace(entry.settings(), std::pair(&hosts, static_cast<int>(hosts.size())));
    const auto [its_list, index] = found->second;
    if (its_list != &hosts) {
      throw Error(Fault::invalid_argument,
                  fmt::format("host {} is a spare in one entry and not in another", entry.name),
                  "keep one");
    }
    if (!entry.is_spare) merged.turns.push_back({index, entry.slots});
    if (is_new) {
      hosts.push_back(entry);
      continue;
    }
    Host& host = hosts[index];
    host.slots = std::min(host.slots + entry.slots, kMostRanks);
    host.max_slots = std::min(host.max_slots + entry.max_slots, kMostRanks);
    host.slots_are_given = host.slots_are_given || entry.slots_are_given;
  }
  if (merged.hosts.empty()) {
    throw Error(Fault::invalid_argument, "every host is a spare", "list one that is not");
  }
  return merged;
}

Hostfile parse_hostfile(std::string_view bytes, const std::string& path) {
  std::string text = to_plain_text(bytes, path);
  blank_comments(text, path, path_length);
  Hostfile result;
  const bool is_json = looks_like_json(text);
  if (is_json) result.hosts = read_json_hosts(text, path);
  std::size_t line = 0;
  try {
    if (!is_json) read_text_entries(text, '\n', result, line);
    line = 0;
    return with_merged_entries(std::move(result));
  } catch (const Error& error) {
    const std::string place = line == 0 ? path : fmt::format("{}:{}", path, line);
    throw Error(error.fault(), fmt::format("{}: {}", place, error.what()));
  }
}

Hostfile read_hostfile(const std::string& path) {
  return parse_hostfile(read_file(path, kMostHostfileBytes), path);
}

Hostfile parse_host_list(std::string_view text) {
  try {
    Hostfile result;
    std::size_t entry = 0;
    read_text_entries(text, ',', result, entry);
    return with_merged_entries(std::move(result));
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("--hosts: {}", error.what()));
  }
}

}  // namespace ringrun::detail
