#include "launcher/job_line/mapping.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

bool is_whole_host(std::string_view name) {
  return name == "node" || name == "host" || name == "board";
}

void set_ranks_per_host(LaunchOptions& options, int count, std::string_view what) {
  if (options.ranks_per_host.value_or(count) != count) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} gives each host {} ranks, and --ppn gives it {}", what, count,
                            *options.ranks_per_host),
                "keep one");
  }
  options.ranks_per_host = count;
}

// `ranks_per_part` is the N of "ppr:N:PART", or 0.
void map_by_part(LaunchOptions& options, const std::string& name, int ranks_per_part,
                 std::string_view what) {
  if (is_whole_host(name)) {
    if (ranks_per_part > 0) return set_ranks_per_host(options, ranks_per_part, what);
    options.spread = Spread::by_host;
    return;
  }
  if (ranks_per_part == 0) {
    if (name == "seq") options.spread = Spread::by_entry;
    if (name.empty() || name == "slot" || name == "seq" || name == "rankfile") return;
  }
  parse_choice(name, what,
               split("slot|host|node|seq|ppr|core|hwthread|l3cache|numa|socket|package", '|'));
  BindingPolicy& binding = options.binding;
  binding.unit = parse_binding(name, what);
  const bool is_core = binding.unit == Binding::core || binding.unit == Binding::hwthread;
  if (ranks_per_part > 0 || !is_core) binding.domain = binding.unit;
  binding.ranks_per_domain = ranks_per_part;
  binding.fills_domains = ranks_per_part > 0;
}

void apply_modifier(LaunchOptions& options, std::string_view text, std::string_view what) {
  const std::size_t equals = text.find('=');
  const std::string name = lower_case(text.substr(0, equals));
  const std::string_view value = equals == std::string_view::npos ? "" : text.substr(equals + 1);
  BindingPolicy& binding = options.binding;
  if (name == "pe") {
    set_cores_per_rank(binding, value, "PE");
  } else if (name == "file" && !value.empty()) {
    (options.spread == Spread::by_entry ? options.hostfile : options.rankfile) = value;
  } else if (name == "oversubscribe") {
    options.oversubscription = Oversubscription::allowed;
  } else if (name == "nooversubscribe") {
    options.oversubscription = Oversubscription::refused;
  } else if (name == "nolocal") {
    options.skips_this_host = true;
  } else if (name == "span") {
    options.spread = Spread::by_host;
    options.rank_order = Spread::by_slot;
  } else if (name == "hwtcpus") {
    options.counts_hardware_threads = true;
  } else if (binding.unit != Binding::none && binding.domain == Binding::none &&
             name.find_first_not_of("0123456789") == std::string::npos) {
    set_cores_per_rank(binding, text, what);  // MPICH's "core:4"
  } else if (name != "corecpus") {
    throw Error(Fault::invalid_argument, fmt::format("{} has no modifier {}", what, quote(text)),
                "use PE=N, FILE=PATH, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, SPAN or HWTCPUS");
  }
}

}  // namespace

Binding parse_binding(std::string_view text, std::string_view what) {
  if (lower_case(text) == "package") return Binding::socket;
  return static_cast<Binding>(
      parse_choice(text, what, split("none|core|numa|socket|l3cache|hwthread", '|')));
}

void apply_map_by(LaunchOptions& options, std::string_view text, std::string_view what) {
  const std::vector<std::string_view> words = split(text, ':');
  std::span<const std::string_view> rest = words;
  int ranks_per_part = 0;
  if (lower_case(rest[0]) == "ppr") {
    if (rest.size() < 3) {
      throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(text)),
                  "give ppr:N:PART, such as ppr:2:node");
    }
    ranks_per_part = parse_integer(rest[1], "ppr's count", 1, kMostRanks);
    rest = rest.subspan(2);
  }
  const std::string name = lower_case(rest[0]);
  map_by_part(options, name, ranks_per_part, what);
  for (const std::string_view modifiers : rest.subspan(1)) {
    for (const std::string_view item : split(modifiers, ',')) apply_modifier(options, item, what);
  }
  if (name == "rankfile" && options.rankfile.empty()) {
    throw Error(Fault::invalid_argument, fmt::format("{} names no rankfile", what),
                "give rankfile:FILE=PATH");
  }
}

void apply_rank_by(LaunchOptions& options, std::string_view text, std::string_view what) {
  const std::vector<std::string_view> names =
      split("slot|fill|core|hwthread|node|host|socket|package|numa", '|');
  const std::string_view name = names[parse_choice(text, what, names)];
  options.rank_order = is_whole_host(name) ? Spread::by_host : Spread::by_slot;
  if (is_whole_host(name)) return;
  options.binding.fills_domains = name != "socket" && name != "package" && name != "numa";
  if (!options.binding.fills_domains && options.binding.domain != parse_binding(name, what)) {
    throw Error(Fault::invalid_argument, fmt::format("{0} {1} needs --map-by {1}", what, name),
                "add that, or rank by slot");
  }
}

void set_cores_per_rank(BindingPolicy& binding, std::string_view count, std::string_view what) {
  binding.cores_per_rank = parse_integer(count, what, 1, CoreRange::kLastCore);
  if (binding.unit != Binding::hwthread) binding.unit = Binding::core;
}

}  // namespace ringrun::detail
