#include "launcher/modes/bench/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/names.hpp"
#include "collectives/algorithms/tuning.hpp"
#include "launcher/modes/common/command_line.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/start/launch_options.hpp"

namespace ringrun::detail {
namespace {

template <typename Value>
void add_once(std::vector<Value>& values, Value value) {
  if (std::ranges::count(values, value) == 0) values.push_back(value);
}

// There is nothing to tune about an exchange.
std::span<const std::string_view> exchange_keys(const BenchSettings& settings) {
  return std::span(kExchangeKeys).subspan(settings.tuning_rounds > 0 ? kExchangeKeys.size() : 1);
}

void parse_collectives(std::string_view list, std::string_view what,
                       const std::vector<std::string_view>& keys, BenchSettings& settings) {
  settings.collectives.clear();
  settings.exchanges.clear();
  const std::string all = fmt::to_string(fmt::join(keys, ","));
  for (const std::string_view name : split(lower_case(list) == "all" ? all : list, ',')) {
    std::string key = lower_case(trim(name));
    std::erase_if(key, [](char letter) { return letter == '_' || letter == '-'; });
    const auto exchange = find_named<Exchange>(kExchangeKeys, key);
    if (const auto collective = find_collective(name)) {
      add_once(settings.collectives, *collective);
    } else if (exchange && std::ranges::count(keys, key) > 0) {
      add_once(settings.exchanges, *exchange);
    } else {
      throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(name)),
                  fmt::format("give {}, several of them, or all", fmt::join(keys, ", ")));
    }
  }
}

std::vector<ReduceOp> parse_ops(std::string_view list, std::string_view what) {
  std::vector<ReduceOp> ops;
  if (lower_case(list) == "all") return ops;
  for (const std::string_view name : split(list, ',')) {
    const std::string key = lower_case(trim(name));
    if (key == "prod" || key == "avg") {  // as nccl-tests spells them
      add_once(ops, key == "prod" ? ReduceOp::product : ReduceOp::average);
    } else {
      add_once(ops, ReduceOp(parse_choice(name, what, kReduceOpNames)));
    }
  }
  return ops;
}

std::vector<ReduceOp> ops_to_measure(const BenchSettings& settings) {
  const bool is_float = settings.data_type() >= DataType::f16;
  const ReduceOp last = is_float ? ReduceOp::average : ReduceOp::logical_xor;
  for (const ReduceOp op : settings.ops) {
    if (op <= last) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("--op {} takes integers, not {}", name_of(op), settings.type),
                "give a --type such as i32");
  }
  std::vector<ReduceOp> ops = settings.ops;
  while (settings.ops.empty() && ops.size() <= std::size_t(last))
    ops.push_back(ReduceOp(ops.size()));
  return ops;
}

}  // namespace

std::string_view key_of(Collective collective, Exchange exchange) {
  return exchange == Exchange::none ? key_of(collective) : kExchangeKeys[std::size_t(exchange)];
}

DataType BenchSettings::data_type() const {
  return find_named<DataType>(kDataTypeNames, type).value_or(DataType::f64);
}

std::vector<BenchCall> BenchSettings::calls() const {
  std::vector<BenchCall> calls;
  for (const Collective collective : collectives) {
    if (!reduces(collective)) {
      calls.push_back({collective});
      continue;
    }
    for (const ReduceOp op : ops_to_measure(*this))
      calls.push_back({collective, Exchange::none, op});
  }
  for (const Exchange exchange : exchanges) calls.push_back({Collective::all_to_all, exchange});
  return calls;
}

std::size_t BenchSettings::count_points() const {
  std::size_t points = 0;
  for (const BenchCall& call : calls()) points += sizes_of(call.collective).size();
  return points;
}

void declare_what_to_measure(CommandLine& command, BenchSettings& settings) {
  std::vector<std::string_view> keys(kCollectiveKeys.begin(), kCollectiveKeys.end());
  for (const std::string_view key : exchange_keys(settings)) keys.push_back(key);
  command.list(
      "--collective", "LIST", fmt::format("{}, or all", fmt::join(keys, ", ")),
      [&settings, keys](auto value, auto what) { parse_collectives(value, what, keys, settings); });
  command.byte_list("--sizes", "Of the larger of a rank's two buffers: 8,512K, or doublings: 1K:1M",
                    settings.sizes);
  command.choice("--type", {kDataTypeNames.begin(), kDataTypeNames.end() - 1},
                 "The elements; default f64", settings.type);
  command.seconds("--time", "For each measurement; default " + format_fixed(settings.seconds, 2),
                  settings.seconds);
}

void declare_how_to_call(CommandLine& command, BenchSettings& settings) {
  constexpr int kMostCalls = 10'000'000;
  command.integer("--iterations", "Time this many calls, whatever --time says", settings.iterations,
                  0, kMostCalls);
  command.integer("--warmup", "Untimed calls before each measurement; by default at least 3",
                  settings.warm_up_calls, 0, kMostCalls);
  command.list("--op", "LIST",
               fmt::format("{}, or all; default sum", fmt::join(kReduceOpNames, ", ")),
               [&settings](auto value, auto what) { settings.ops = parse_ops(value, what); });
  command.integer("--root", "The root rank; default 0", settings.root, 0, kMostRanks - 1);
  command.flag("--in-place", "Use one buffer for input and output", settings.in_place);
  command.choice(
      "--memory", {"heap", "library", "registered", "cuda"},
      "The program's own buffers (default), ringrun_alloc's, registered ones, or a GPU's",
      settings.memory);
}

void declare_tuning_rounds(CommandLine& command, BenchSettings& settings) {
  command.integer("--rounds", "Measure each algorithm this many times; default 3",
                  settings.tuning_rounds, 1, 1000);
}

std::string join_keys(const std::vector<Collective>& collectives) {
  std::vector<std::string_view> keys;
  keys.reserve(collectives.size());
  for (const Collective collective : collectives) keys.push_back(key_of(collective));
  return fmt::to_string(fmt::join(keys, ","));
}

std::vector<std::string> worker_command(const BenchSettings& settings) {
  std::vector<std::string_view> keys;
  for (const BenchCall& call : settings.calls())
    add_once(keys, key_of(call.collective, call.exchange));
  std::vector<std::string_view> ops;
  ops.reserve(settings.ops.size());
  for (const ReduceOp op : settings.ops) ops.push_back(name_of(op));
  if (ops.empty()) ops = {"all"};
  std::vector<std::string> words{"bench-worker",
                                 fmt::format("--collective={}", fmt::join(keys, ",")),
                                 fmt::format("--sizes={}", fmt::join(settings.sizes, ",")),
                                 "--type=" + settings.type,
                                 "--time=" + format_fixed(settings.seconds, 6),
                                 fmt::format("--iterations={}", settings.iterations),
                                 fmt::format("--warmup={}", settings.warm_up_calls),
                                 fmt::format("--op={}", fmt::join(ops, ",")),
                                 fmt::format("--root={}", settings.root),
                                 "--memory=" + settings.memory};
  if (settings.in_place) words.emplace_back("--in-place");
  if (settings.tuning_rounds > 0) {
    words.push_back(fmt::format("--rounds={}", settings.tuning_rounds));
  }
  return words;
}

}  // namespace ringrun::detail
