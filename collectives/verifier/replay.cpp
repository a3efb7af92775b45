#include "collectives/verifier/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "collectives/verifier/chunk_map.hpp"

namespace ringrun::detail {
namespace {

class Replay {
 public:
  Replay(const ReplayJob& job, bool in_place)
      : job_(job),
        graph_(job.graph),
        schedule_(graph_.schedule()),
        in_place_(in_place),
        ranks_(int(schedule_.ranks.size())),
        per_block_(schedule_.ranks[0].chunks_per_block),
        map_(schedule_, in_place),
        symbols_(ranks_, map_.input_chunks()),
        cells_(map_.cells()),
        message_of_(graph_.size()) {}

  void run() {
    for (int rank = 0; rank < ranks_; ++rank) {
      if (!map_.input_is_given(rank)) continue;
      for (int chunk = 0; chunk < map_.input_chunks(); ++chunk) {
        cells_[map_.cell({Place::input, chunk}, rank)].symbol = symbols_.input(rank, chunk);
      }
    }
    for (const StepId id : job_.order) {
      if (job_.findings.full()) return;
      if (graph_.step(id).chunks > 0) run_step(id);
    }
    check_outputs();
  }

 private:
  using Kind = Problem::Kind;
  static constexpr int kNoRead = -1;

  struct Cell {
    Symbol symbol = kUnwritten;
    StepId writer = kNoStep;
    int last_read = kNoRead;  // heads the list of reads since that write
  };
  struct Read {
    StepId reader;
    int previous;
  };

  void report(Kind kind, StepPlace place, std::string what) {
    if (schedule_.in_place && schedule_.out_of_place) {
      what += in_place_ ? " (in place)" : " (out of place)";
    }
    job_.findings.add(kind, place, what);
  }

  // Reports only a step's first problem, since the others would repeat it for each chunk.
  void fail(Kind kind, const std::string& what) {
    if (!step_failed_) report(kind, graph_.place(id_), what);
    step_failed_ = true;
  }

  std::string chunk_name(const Operand& operand, int offset) const {
    std::string text = operand.place == Place::board ? "board slot " : "scratch chunk ";
    if (operand.place == Place::shared) text = "shared chunk ";
    if (is_input(operand.place)) text = "input chunk ";
    if (is_output(operand.place)) text = "output chunk ";
    text += std::to_string(operand.index + offset);
    if (owner_of(operand, rank_) != rank_) text += fmt::format(" of rank {}", operand.peer);
    return text;
  }

  void run_step(StepId id) {
    const Step& step = graph_.step(id);
    id_ = id;
    rank_ = graph_.rank_of(id);
    step_failed_ = false;
    check_overlap(step);
    message_of_[id] = int(messages_.size());
    results_.clear();
    for (int offset = 0; offset < step.chunks; ++offset) results_.push_back(evaluate(step, offset));
    check_sizes(step);
    for (const Operand& sink : step.sinks) {
      if (sink.place == Place::link) {
        messages_.insert(messages_.end(), results_.begin(), results_.end());
      } else if (!copies_onto_itself(step, sink)) {
        for (int offset = 0; offset < step.chunks; ++offset) write(sink, offset);
      }
    }
  }

  // True, for example, of the step that copies a rank's own block in a call that is in place.
  bool copies_onto_itself(const Step& step, const Operand& sink) const {
    return step.sources.size() == 1 && step.sources[0].place != Place::link &&
           map_.cell(step.sources[0], rank_) == map_.cell(sink, rank_);
  }

  void check_overlap(const Step& step) {
    if (step.chunks == 1) return;
    for (const Operand& sink : step.sinks) {
      for (const auto* operands : {&step.sources, &step.sinks}) {
        for (const Operand& other : *operands) {
          if (sink.place == Place::link || other.place == Place::link) continue;
          const int distance = std::abs(map_.cell(sink, rank_) - map_.cell(other, rank_));
          if (distance == 0 || distance >= step.chunks) continue;
          fail(Kind::race, fmt::format("its ranges from {} and from {} overlap",
                                       chunk_name(other, 0), chunk_name(sink, 0)));
        }
      }
    }
  }

  Symbol evaluate(const Step& step, int offset) {
    Symbol result = read(step.sources[0], offset);
    for (std::size_t index = 1; index < step.sources.size(); ++index) {
      const Symbol next = read(step.sources[index], offset);
      if (result == kPoisoned || next == kPoisoned) {
        result = kPoisoned;
      } else if (symbols_.chunk(result) != symbols_.chunk(next)) {
        fail(Kind::result, fmt::format("reduces {} with {}, which is another chunk",
                                       symbols_.describe(result), symbols_.describe(next)));
        result = kPoisoned;
      } else {
        result = symbols_.reduce(result, next, index + 1 == step.sources.size());
      }
    }
    return result;
  }

  void require_order(StepId earlier, const char* its_use, const char* my_use,
                     const Operand& operand, int offset) {
    if (earlier == kNoStep || step_failed_ || job_.precedence.precedes(earlier, id_)) return;
    fail(Kind::race, fmt::format("race: it {} {}, which {} {}, and neither waits for the other",
                                 my_use, chunk_name(operand, offset),
                                 job_.findings.name(graph_.place(earlier)), its_use));
  }

  Symbol read(const Operand& source, int offset) {
    if (source.place == Place::link) return messages_[message_of_[graph_.sender(id_)] + offset];
    Cell& cell = cells_[map_.cell(source, rank_) + offset];
    require_order(cell.writer, "writes", "reads", source, offset);
    reads_.push_back({id_, cell.last_read});
    cell.last_read = int(reads_.size()) - 1;
    if (cell.symbol != kUnwritten) return cell.symbol;
    fail(Kind::result,
         fmt::format("reads {} before anything has written it", chunk_name(source, offset)));
    return kPoisoned;
  }

  void write(const Operand& sink, int offset) {
    const int index = map_.cell(sink, rank_) + offset;
    Cell& cell = cells_[index];
    // Every read is known to follow the last write, so a write that follows a read follows it too.
    if (cell.last_read == kNoRead) require_order(cell.writer, "writes too", "writes", sink, offset);
    for (int at = cell.last_read; at != kNoRead; at = reads_[at].previous) {
      require_order(reads_[at].reader, "reads", "writes", sink, offset);
    }
    cell = {step_failed_ ? kPoisoned : results_[offset], id_, kNoRead};
    if (map_.only_input(index, owner_of(sink, rank_))) {
      (in_place_ ? job_.facts.writes_input_in_place : job_.facts.writes_input) = true;
    }
  }

  std::int64_t size_class(Symbol symbol) const {
    return map_.size_class(true, symbols_.first_rank(symbol), symbols_.chunk(symbol));
  }

  void check_sizes(const Step& step) {
    if (std::ranges::count(results_, kPoisoned) > 0) return;
    bool names_a_chunk = false;
    for (const auto* operands : {&step.sources, &step.sinks}) {
      for (const Operand& operand : *operands) {
        if (!is_input(operand.place) && !is_output(operand.place)) continue;
        names_a_chunk = true;
        for (int offset = 0; offset < step.chunks; ++offset) {
          compare_size(offset, map_.size_class(is_input(operand.place), owner_of(operand, rank_),
                                               operand.index + offset));
        }
      }
    }
    if (names_a_chunk) return;
    if (job_.imported != nullptr && step.sized_like.empty()) infer_sizes();
    if (int(step.sized_like.size()) != step.chunks) {
      return fail(Kind::size, "names no input or output, and is not sized like as many chunks");
    }
    const bool like_input = map_.input_chunks() >= map_.output_chunks();
    for (int offset = 0; offset < step.chunks; ++offset) {
      compare_size(offset, map_.size_class(like_input, rank_, step.sized_like[offset]));
    }
  }

  void infer_sizes() {
    const StepPlace at = graph_.place(id_);
    const bool like_input = map_.input_chunks() >= map_.output_chunks();
    Step& step = job_.imported->ranks[at.rank].lanes[at.lane][at.step];
    for (const Symbol symbol : results_) {
      step.sized_like.push_back(like_input ? symbols_.chunk(symbol) : int(size_class(symbol)));
    }
  }

  void compare_size(int offset, std::int64_t assumed) {
    const std::int64_t actual = size_class(results_[offset]);
    if (actual == assumed) return;
    job_.facts.uneven_blocks = false;
    if (actual % per_block_ == assumed % per_block_) return;
    job_.facts.uneven_chunks = false;
    if (job_.imported != nullptr) return;
    fail(Kind::size, fmt::format("gives {} the size of chunk {} of a block, which may differ",
                                 symbols_.describe(results_[offset]), assumed % per_block_));
  }

  const Cell& output(int rank, int chunk) const {
    return cells_[map_.cell({Place::output, chunk}, rank)];
  }

  void check_outputs() {
    for (int rank = 0; rank < ranks_ && !job_.findings.full(); ++rank) {
      for (int chunk = 0; chunk < map_.output_chunks(); ++chunk) {
        if (!check_output(rank, chunk)) break;
      }
    }
    if (schedule_.collective != Collective::all_reduce || job_.findings.any()) return;
    for (int rank = 1; rank < ranks_; ++rank) {
      for (int chunk = 0; chunk < per_block_ && job_.facts.same_bits; ++chunk) {
        const Symbol first = output(0, chunk).symbol;
        const Symbol mine = output(rank, chunk).symbol;
        job_.facts.same_bits = first == mine || symbols_.tree(first) == symbols_.tree(mine);
      }
    }
  }

  bool check_output(int rank, int chunk) {
    const std::optional<Expected> expected = map_.expected(rank, chunk);
    const Cell& cell = output(rank, chunk);
    if (!expected || cell.symbol == kPoisoned) return true;
    if (cell.symbol != kUnwritten && symbols_.equals(cell.symbol, *expected)) {
      if (!symbols_.in_rank_order(cell.symbol)) job_.facts.keeps_rank_order = false;
      return true;
    }
    const std::string wanted = Symbols::describe(*expected);
    if (cell.writer == kNoStep) {
      report(Kind::result, {.rank = rank},
             fmt::format("no step writes output chunk {}; it must hold {}", chunk, wanted));
    } else {
      rank_ = graph_.rank_of(cell.writer);
      report(Kind::result, graph_.place(cell.writer),
             fmt::format("leaves {} in {}; it must hold {}", symbols_.describe(cell.symbol),
                         chunk_name({Place::peer_output, chunk, rank}, 0), wanted));
    }
    return false;
  }

  const ReplayJob& job_;
  const StepGraph& graph_;
  const Schedule& schedule_;
  bool in_place_;
  int ranks_;
  int per_block_;
  ChunkMap map_;
  Symbols symbols_;
  std::vector<Cell> cells_;
  std::vector<Read> reads_;
  std::vector<Symbol> messages_;
  std::vector<int> message_of_;  // for each step that sends, where in messages_ its chunks start

  // The step being run.
  StepId id_ = kNoStep;
  int rank_ = 0;
  bool step_failed_ = false;
  std::vector<Symbol> results_;
};

}  // namespace

void replay_steps(const ReplayJob& job, bool in_place) { Replay(job, in_place).run(); }

}  // namespace ringrun::detail
