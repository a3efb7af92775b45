// Builds the text directly: a tree of millions of steps would take a gigabyte.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <limits>

#include "base/error.hpp"
#include "collectives/msccl/block_layout.hpp"
#include "collectives/msccl/vocabulary.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {
namespace {

std::string escape_attribute(std::string_view value) {
  std::string text;
  for (const char letter : value) {
    if (letter == '&' || letter == '<' || letter == '>' || letter == '"') {
      text += fmt::format("&#{};", int(letter));
    } else {
      text += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return text;
}

struct XmlStep {
  std::string_view type = "nop";
  Operand src{Place::input, -1};
  Operand dst{Place::output, -1};
  int chunks = 0;
};

XmlStep classify_step(const Step& step) {
  XmlStep xml{.chunks = step.chunks};
  const bool receives = find_link(step.sources) != nullptr;
  const bool sends = find_link(step.sinks) != nullptr;
  const std::size_t reads = step.sources.size() - receives;
  const std::size_t writes = step.sinks.size() - sends;
  for (const MscclStepType& type : kMscclStepTypes) {
    if (type.receives != receives || type.sends != sends || type.writes_dst != writes ||
        std::size_t(type.reads_dst + type.reads_src) != reads ||
        (type.reads_dst && step.sources[0] != step.sinks[0])) {
      continue;
    }
    xml.type = type.name;
    if (type.reads_src) xml.src = step.sources[reads - 1];
    if (type.writes_dst) xml.dst = step.sinks[0];
    if (xml.src.place < Place::link && xml.dst.place < Place::link) return xml;
  }
  throw Error(Fault::internal, "a step has none of MSCCL's types");
}

std::string_view buffer_letter(Place place) {
  return place == Place::input ? "i" : place == Place::output ? "o" : "s";
}

void write_steps(const Lane& lane, const BlockLayout& block, const std::vector<BlockLayout>& blocks,
                 std::string& out) {
  int position = 0;
  const auto write = [&](const XmlStep& step, const StepRef* other, bool awaited) {
    fmt::format_to(std::back_inserter(out),
                   R"(      <step s="{}" type="{}" srcbuf="{}" srcoff="{}" dstbuf="{}" )"
                   R"(dstoff="{}" cnt="{}" depid="{}" deps="{}" hasdep="{:d}"/>)",
                   position++, step.type, buffer_letter(step.src.place), step.src.index,
                   buffer_letter(step.dst.place), step.dst.index, step.chunks,
                   other != nullptr ? other->lane : -1,
                   other != nullptr ? blocks[other->lane].position[other->step] : -1, awaited);
    out += '\n';
  };
  for (std::size_t index = 0; index < lane.size(); ++index) {
    const std::vector<StepRef>& after = lane[index].after;
    for (std::size_t wait = 0; wait + 1 < after.size(); ++wait) write({}, &after[wait], false);
    write(classify_step(lane[index]), after.empty() ? nullptr : &after.back(),
          block.awaited[index]);
  }
}

void write_rank(const Schedule& schedule, int id, std::string& out) {
  const RankSchedule& rank = schedule.ranks[id];
  const int ranks = int(schedule.ranks.size());
  out += fmt::format("  <gpu id=\"{}\" i_chunks=\"{}\" o_chunks=\"{}\" s_chunks=\"{}\">\n", id,
                     input_blocks(schedule.collective, ranks) * rank.chunks_per_block,
                     output_blocks(schedule.collective, ranks) * rank.chunks_per_block,
                     rank.scratch_chunks);
  const std::vector<BlockLayout> blocks = lay_out_blocks(rank);
  for (int lane = 0; lane < int(blocks.size()); ++lane) {
    out += fmt::format("    <tb id=\"{}\" send=\"{}\" recv=\"{}\" chan=\"{}\">\n", lane,
                       blocks[lane].send, blocks[lane].recv, blocks[lane].channel);
    write_steps(rank.lanes[lane], blocks[lane], blocks, out);
    out += "    </tb>\n";
  }
  out += "  </gpu>\n";
}

}  // namespace

void write_msccl(const Schedule& schedule, const std::function<void(std::string_view)>& take) {
  const auto* coll =
      std::ranges::find(kMscclCollectives, schedule.collective, &MscclCollective::collective);
  if (coll == kMscclCollectives.end()) {
    throw Error(Fault::unsupported, fmt::format("MSCCL has no {}", name_of(schedule.collective)));
  }
  int channels = 1;
  for (const RankSchedule& rank : schedule.ranks) {
    for (const BlockLayout& block : lay_out_blocks(rank)) {
      channels = std::max(channels, block.channel + 1);
    }
  }
  const int ranks = int(schedule.ranks.size());
  std::string out = fmt::format(
      R"(<algo name="{}" proto="Simple" nchannels="{}" nchunksperloop="{}" ngpus="{}" coll="{}" )"
      R"(inplace="{:d}" outofplace="{:d}" minBytes="0" maxBytes="{}")",
      escape_attribute(schedule.name), channels,
      most_blocks(schedule.collective, ranks) * schedule.ranks[0].chunks_per_block, ranks,
      coll->name, schedule.in_place, schedule.out_of_place,
      std::numeric_limits<std::int64_t>::max());
  if (has_root(schedule.collective)) out += fmt::format(" root=\"{}\"", schedule.root);
  out += ">\n";
  for (int rank = 0; rank < ranks; ++rank) {
    write_rank(schedule, rank, out);
    take(out);
    out.clear();
  }
  take("</algo>\n");
}

}  // namespace ringrun::detail
