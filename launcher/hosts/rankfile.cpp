#include "launcher/hosts/rankfile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "launcher/hosts/host_fields.hpp"

namespace ringrun::detail {
namespace {

void read_rankfile_line(std::string_view line, std::map<int, RankfileEntry>& entries) {
  std::string spaced(line);
  std::replace(spaced.begin(), spaced.end(), '=', ' ');
  const std::vector<std::string_view> words = split_at_blanks(spaced);
  const bool has_cores =
      words.size() == 5 && (lower_case(words[3]) == "slot" || lower_case(words[3]) == "slots");
  if ((words.size() != 3 && !has_cores) || lower_case(words[0]) != "rank" ||
      std::ranges::count(line, '=') != (has_cores ? 2 : 1)) {
    throw Error(Fault::invalid_argument, "cannot read " + quote(trim(line)),
                "write `rank N=HOST slot=CORES`");
  }
  const auto rank = static_cast<int>(parse_integer(words[1], "a rank", 0, kMostRanks - 1));
  RankfileEntry entry;
  if (words[2].starts_with("+n") || words[2].starts_with("+N")) {
    entry.host_number = parse_integer(words[2].substr(2), "a host's number", 0, kMostHosts - 1);
  } else {
    Host host;
    set_host_field(host, "host", words[2]);
    entry.host = host.user.empty() ? host.name : host.user + "@" + host.name;
  }
  if (has_cores) entry.cores = parse_core_ranges(words[4], "slot");
  if (!entries.emplace(rank, std::move(entry)).second) {
    throw Error(Fault::invalid_argument, fmt::format("rank {} is placed twice", rank),
                "keep one of its lines");
  }
}

}  // namespace

CoreRanges parse_core_ranges(std::string_view text, std::string_view what) {
  const auto number = [what](std::string_view digits, int least) {
    return static_cast<int>(parse_integer(digits, what, least, CoreRange::kLastCore - 1));
  };
  CoreRanges ranges;
  for (const std::string_view group : split(text, ';')) {
    CoreRange range;
    for (std::string_view item : split(group, ',')) {
      if (const std::size_t colon = item.find(':'); colon != std::string_view::npos) {
        range.socket = number(item.substr(0, colon), 0);
        item.remove_prefix(colon + 1);
      }
      const std::size_t dash = item.find('-');
      range.first = item == "*" ? 0 : number(item.substr(0, dash), 0);
      range.last = item == "*" ? CoreRange::kLastCore : number(item.substr(dash + 1), range.first);
      ranges.push_back(range);
    }
  }
  return ranges;
}

std::vector<RankfileEntry> parse_rankfile(std::string_view bytes, const std::string& path) {
  std::string text = to_plain_text(bytes, path);
  blank_comments(text, path);
  std::map<int, RankfileEntry> by_rank;
  std::size_t line_number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++line_number;
    try {
      if (!trim(line).empty()) read_rankfile_line(line, by_rank);
    } catch (const Error& error) {
      throw Error(error.fault(), fmt::format("{}:{}: {}", path, line_number, error.what()));
    }
  }
  std::vector<RankfileEntry> entries;
  for (auto& [rank, entry] : by_rank) {
    if (rank != std::ssize(entries)) break;
    entries.push_back(std::move(entry));
  }
  if (entries.empty() || entries.size() < by_rank.size()) {
    throw Error(Fault::invalid_argument,
                fmt::format("{}: rank {} has no line", path, entries.size()),
                "place every rank, from 0 up");
  }
  return entries;
}

}  // namespace ringrun::detail
