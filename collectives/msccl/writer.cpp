#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "collectives/msccl/block_layout.hpp"
#include "collectives/msccl/vocabulary.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {
namespace {

// Builds the text directly: a tree of millions of steps would take a gigabyte.
class Tag {
 public:
  Tag(std::string& out, std::string_view opening) : out_(out) { out_ += opening; }

  Tag& text(std::string_view name, std::string_view value) {
    out_.append(" ").append(name).append("=\"");
    for (const char letter : value) {
      if (letter == '&' || letter == '<' || letter == '>' || letter == '"') {
        out_ += fmt::format("&#{};", int(letter));
      } else {
        out_ += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
      }
    }
    out_ += '"';
    return *this;
  }
  Tag& number(std::string_view name, std::int64_t value) {
    return text(name, std::to_string(value));
  }
  void end(std::string_view closing) { out_ += closing; }

 private:
  std::string& out_;
};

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
    Tag(out, "      <step")
        .number("s", position++)
        .text("type", step.type)
        .text("srcbuf", buffer_letter(step.src.place))
        .number("srcoff", step.src.index)
        .text("dstbuf", buffer_letter(step.dst.place))
        .number("dstoff", step.dst.index)
        .number("cnt", step.chunks)
        .number("depid", other != nullptr ? other->lane : -1)
        .number("deps", other != nullptr ? blocks[other->lane].position[other->step] : -1)
        .number("hasdep", awaited)
        .end("/>\n");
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
  Tag(out, "  <gpu")
      .number("id", id)
      .number("i_chunks", input_blocks(schedule.collective, ranks) * rank.chunks_per_block)
      .number("o_chunks", output_blocks(schedule.collective, ranks) * rank.chunks_per_block)
      .number("s_chunks", rank.scratch_chunks)
      .end(">\n");
  const std::vector<BlockLayout> blocks = lay_out_blocks(rank);
  for (int lane = 0; lane < int(blocks.size()); ++lane) {
    Tag(out, "    <tb")
        .number("id", lane)
        .number("send", blocks[lane].send)
        .number("recv", blocks[lane].recv)
        .number("chan", blocks[lane].channel)
        .end(">\n");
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
  std::string out;
  Tag algo(out, "<algo");
  algo.text("name", schedule.name)
      .text("proto", "Simple")
      .number("nchannels", channels)
      .number("nchunksperloop",
              blocks_per_loop(schedule.collective, ranks) * schedule.ranks[0].chunks_per_block)
      .number("ngpus", ranks)
      .text("coll", coll->name)
      .number("inplace", schedule.in_place)
      .number("outofplace", schedule.out_of_place)
      .number("minBytes", 0)
      .number("maxBytes", std::numeric_limits<std::int64_t>::max());
  if (has_root(schedule.collective)) algo.number("root", schedule.root);
  algo.end(">\n");
  for (int rank = 0; rank < ranks; ++rank) {
    write_rank(schedule, rank, out);
    take(out);
    out.clear();
  }
  take("</algo>\n");
}

}  // namespace ringrun::detail
