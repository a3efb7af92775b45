#include "launcher/modes/rdmabench/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/names.hpp"

namespace ringrun::detail {
namespace {

std::vector<RdmaOp> parse_rdma_ops(std::string_view list, std::string_view what) {
  std::vector<RdmaOp> ops;
  for (const std::string_view name : split(list, ',')) {
    ops.push_back(static_cast<RdmaOp>(parse_choice(name, what, kRdmaOpNames)));
  }
  return ops;
}

std::vector<std::uint64_t> parse_rdma_sizes(std::string_view list, std::string_view what) {
  std::vector<std::uint64_t> sizes = parse_byte_list(list, what);
  for (const std::uint64_t bytes : sizes) {
    if (bytes > 0 && bytes <= kGiB) continue;
    throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, format_bytes(bytes)),
                "give sizes from 1 B to 1 GiB");
  }
  return sizes;
}

}  // namespace

void RdmaBenchSettings::declare(CommandLine& command) {
  command.list("--op", "LIST", "write (the default), read, send, or several",
               [this](auto value, auto what) { ops = parse_rdma_ops(value, what); });
  command.list("--sizes", "LIST", "Message sizes, such as 8,64K; by default the doublings 8:1M",
               [this](auto value, auto what) { sizes = parse_rdma_sizes(value, what); });
  command.integer("--depth", "Requests in flight on each queue pair; 128 by default", shape.depth,
                  1, 1 << 15);
  command.integer("--qps", "Queue pairs; 1 by default", shape.queue_pairs, 1, 1024);
  command.flag("-b,--bidir", "Both ends post at once, and the rate is their sum", is_two_way);
  command.flag("--check", "Check as many payloads as were timed, and not just a few", checks_all);
  command.seconds("-t,--time", "How long to stream each size; 0.25 by default", length.seconds);
  command.integer("--iterations", "Time exactly so many messages instead", length.messages, 1,
                  std::int64_t{1} << 40);
}

std::vector<std::string> RdmaBenchSettings::worker_command() const {
  std::vector<std::string_view> names;
  names.reserve(ops.size());
  for (const RdmaOp op : ops) names.push_back(name_of(op));
  std::vector<std::string> words{"rdmabench-worker",
                                 fmt::format("--op={}", fmt::join(names, ",")),
                                 fmt::format("--sizes={}", fmt::join(sizes, ",")),
                                 fmt::format("--depth={}", shape.depth),
                                 fmt::format("--qps={}", shape.queue_pairs),
                                 fmt::format("--time={}", length.seconds)};
  if (length.messages > 0) words.push_back(fmt::format("--iterations={}", length.messages));
  if (is_two_way) words.emplace_back("--bidir");
  if (checks_all) words.emplace_back("--check");
  return words;
}

}  // namespace ringrun::detail
