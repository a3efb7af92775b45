#include "launcher/hosts/hostfile.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "launcher/hosts/host_fields.hpp"
#include "transport/base/error.hpp"
#include "transport/base/text.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Drops byte-order marks (`cat` leaves them inside a file too), and ends every line with LF.
std::string with_plain_lines(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') != kNowhere) {
    throw Error(Fault::invalid_argument, "the file is UTF-16 or is not text", "save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with(kByteOrderMark)) {
      text.remove_prefix(kByteOrderMark.size());
      continue;
    }
    plain += text.front() == '\r' ? '\n' : text.front();
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return plain;
}

// Turns #, // and /* */ comments outside quotes into spaces, so that lines keep their numbers.
void blank_comments(std::string& text, std::size_t& line) {
  bool in_quotes = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (in_quotes) {
      in_quotes = rest.front() != '"' && rest.front() != '\n';
      if (rest.front() == '\\') ++at;
      continue;
    }
    in_quotes = rest.front() == '"';
    std::size_t length = 0;
    if (rest.starts_with('#') || rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      const std::size_t end = rest.find("*/", 2);
      if (end == kNowhere) {
        line = 1 + std::count(text.data(), text.data() + at, '\n');
        throw Error(Fault::invalid_argument, "a comment is never closed", "end it with */");
      }
      length = end + 2;
    }
    std::replace_if(
        &text[at], &text[at] + length, [](char letter) { return letter != '\n'; }, ' ');
  }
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
  std::string key(spelling);
  std::replace(key.begin(), key.end(), '-', '_');
  for (const std::string count : {"slots", "cpu", "count"}) {
    if (key == count) return "slots";
    if (key == "max_" + count || key == count + "_max") return "max_slots";
  }
  if (key == "username" || key == "user_name") return "user";
  return key == "port" ? "ssh_port" : key;
}

// "[user@]host[:slots] [key=value]..."
void read_text_entry(std::string_view text, Hostfile& into) {
  Host host{.slots = 0};
  std::string_view name = take_word(text);
  const std::size_t colon = name.rfind(':');
  if (colon != kNowhere && (name.find(':') == colon || name[colon - 1] == ']')) {
    set_host_field(host, "slots", name.substr(colon + 1));
    name = name.substr(0, colon);
  }
  set_host_field(host, "host", name);
  while (!text.empty()) {
    const std::string_view word = take_word(text);
    if (!text.starts_with('=')) {
      throw Error(Fault::invalid_argument, "unexpected " + quote(word),
                  "write one host on a line, as `NAME slots=N` or `NAME:N`");
    }
    text = trim(text.substr(1));
    const std::string_view value = take_word(text);
    if (word != "binding" && word != "ifhn") {
      set_host_field(host, usual_key(word), value);
    } else if (into.warnings.empty()) {
      into.warnings.emplace_back(
          "MPICH's binding= and ifhn= are ignored: use --bind, and addresses are found by trying");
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

std::vector<Host> merge_repeats(const std::vector<Host>& entries) {
  if (entries.empty()) {
    throw Error(Fault::invalid_argument, "no host is named", "list at least one");
  }
  const auto settings = [](const Host& host) {
    return std::tie(host.name, host.user, host.ssh_port, host.daemon_port, host.device,
                    host.ringrun_path, host.variables);
  };
  std::map<decltype(settings(entries[0])), std::size_t> index_of;
  std::vector<Host> hosts;
  for (const Host& entry : entries) {
    const auto [found, is_new] = index_of.emplace(settings(entry), hosts.size());
    if (is_new) {
      hosts.push_back(entry);
      continue;
    }
    Host& host = hosts[found->second];
    host.slots = std::min(host.slots + entry.slots, kMostRanks);
    host.max_slots = std::min(host.max_slots + entry.max_slots, kMostRanks);
  }
  return hosts;
}

}  // namespace

Hostfile parse_hostfile(std::string_view text, const std::string& path) {
  std::size_t line = 0;
  try {
    std::string plain = with_plain_lines(text);
    blank_comments(plain, line);
    Hostfile result;
    if (looks_like_json(plain)) {
      result.hosts = read_json_hosts(plain, line);
    } else {
      read_text_entries(plain, '\n', result, line);
    }
    line = 0;
    result.hosts = merge_repeats(result.hosts);
    return result;
  } catch (const Error& error) {
    const std::string place = line == 0 ? path : path + ":" + std::to_string(line);
    throw Error(error.fault(), place + ": " + error.what());
  }
}

Hostfile parse_host_list(std::string_view text) {
  try {
    Hostfile result;
    std::size_t entry = 0;
    read_text_entries(text, ',', result, entry);
    result.hosts = merge_repeats(result.hosts);
    return result;
  } catch (const Error& error) {
    throw Error(error.fault(), std::string("--hosts: ") + error.what());
  }
}

}  // namespace ringrun::detail
