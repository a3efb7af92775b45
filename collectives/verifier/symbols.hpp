// What a chunk holds, as an expression: one rank's input chunk, or the reduction of two.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace ringrun::detail {

using Symbol = std::int32_t;
inline constexpr Symbol kUnwritten = -1;
inline constexpr Symbol kPoisoned = -2;  // follows from a problem that has been reported

// An input chunk of each of the ranks from `first_rank` to `last_rank`, reduced.
struct Expected {
  int chunk;
  int first_rank;
  int last_rank;
};

class Symbols {
 public:
  Symbols(int ranks, int input_chunks)
      : ranks_(ranks), input_chunks_(input_chunks), inputs_(ranks * input_chunks) {}

  Symbol input(int rank, int chunk) const { return rank * input_chunks_ + chunk; }
  // Both come from input chunks of the same number. A step with many sources may keep its partial
  // results in a wider type, so only its last result is `stored`.
  Symbol reduce(Symbol left, Symbol right, bool stored);

  int chunk(Symbol symbol) const { return term(symbol).chunk; }
  int first_rank(Symbol symbol) const { return term(symbol).first_rank; }
  bool in_rank_order(Symbol symbol) const { return term(symbol).in_rank_order; }

  bool equals(Symbol symbol, Expected expected);
  // Equal for two correct results exactly if they are the same tree up to swapping operands.
  Symbol tree(Symbol symbol);

  std::string describe(Symbol symbol) const;
  static std::string describe(Expected expected);

 private:
  struct Term {
    Symbol left;
    Symbol right;
    int chunk;
    std::int16_t first_rank;
    std::int16_t last_rank;
    std::int16_t inputs;  // saturates at the number of ranks plus one
    bool in_rank_order;   // which implies that the ranks are consecutive and distinct
    bool stored;
    bool known_distinct;
  };

  Term term(Symbol symbol) const;
  // How often each rank's input occurs, saturating at 2.
  std::vector<int> occurrences(Symbol symbol) const;

  int ranks_;
  int input_chunks_;
  Symbol inputs_;  // the symbols below this are inputs, and have no entry in reductions_
  std::vector<Term> reductions_;
  std::map<Symbol, Symbol> trees_;
  std::map<std::tuple<Symbol, Symbol, bool>, Symbol> tree_of_operands_;
};

}  // namespace ringrun::detail
