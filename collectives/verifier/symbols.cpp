#include "collectives/verifier/symbols.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace ringrun::detail {
namespace {

std::string describe_inputs(int chunk, const std::vector<int>& ranks) {
  const std::string text = fmt::format("input chunk {} of {}", chunk, format_ranks(ranks));
  return ranks.size() > 1 ? "the reduction of " + text : text;
}

}  // namespace

Symbols::Term Symbols::term(Symbol symbol) const {
  if (symbol >= inputs_) return reductions_[symbol - inputs_];
  const auto rank = std::int16_t(symbol / input_chunks_);
  return {kUnwritten, kUnwritten, symbol % input_chunks_, rank, rank, 1, true, true, true};
}

Symbol Symbols::reduce(Symbol left, Symbol right, bool stored) {
  const Term a = term(left);
  const Term b = term(right);
  const bool apart = a.last_rank < b.first_rank || b.last_rank < a.first_rank;
  reductions_.push_back({left, right, a.chunk, std::min(a.first_rank, b.first_rank),
                         std::max(a.last_rank, b.last_rank),
                         std::int16_t(std::min(a.inputs + b.inputs, ranks_ + 1)),
                         a.in_rank_order && b.in_rank_order && a.last_rank + 1 == b.first_rank,
                         stored, a.known_distinct && b.known_distinct && apart});
  return inputs_ + Symbol(reductions_.size()) - 1;
}

bool Symbols::equals(Symbol symbol, Expected expected) {
  const Term whole = term(symbol);
  if (whole.chunk != expected.chunk || whole.first_rank != expected.first_rank ||
      whole.last_rank != expected.last_rank ||
      whole.inputs != expected.last_rank - expected.first_rank + 1) {
    return false;
  }
  if (whole.known_distinct) return true;
  std::vector<bool> seen(ranks_);
  std::vector<Symbol> pending{symbol};
  while (!pending.empty()) {
    const Term part = term(pending.back());
    pending.pop_back();
    if (part.inputs > 1) {
      pending.push_back(part.left);
      pending.push_back(part.right);
    } else if (seen[part.first_rank]) {
      return false;
    } else {
      seen[part.first_rank] = true;
    }
  }
  reductions_[symbol - inputs_].known_distinct = true;
  return true;
}

Symbol Symbols::tree(Symbol symbol) {
  if (symbol < inputs_) return symbol;
  if (const auto known = trees_.find(symbol); known != trees_.end()) return known->second;
  const Term whole = term(symbol);
  const Symbol left = tree(whole.left);
  const Symbol right = tree(whole.right);
  const std::tuple operands{std::min(left, right), std::max(left, right), whole.stored};
  return trees_[symbol] = tree_of_operands_.try_emplace(operands, symbol).first->second;
}

std::vector<int> Symbols::occurrences(Symbol symbol) const {
  // A wrong expression may share parts, and so be exponential as a tree. Operands are older than
  // their result, so taking the newest first visits each part once.
  std::vector<int> times(ranks_);
  std::map<Symbol, int, std::greater<>> pending{{symbol, 1}};
  const auto add = [](int& count, int more) { count = std::min(count + more, 2); };
  for (const auto& [part, count] : pending) {
    if (part < inputs_) {
      add(times[first_rank(part)], count);
    } else {
      add(pending[term(part).left], count);
      add(pending[term(part).right], count);
    }
  }
  return times;
}

std::string Symbols::describe(Symbol symbol) const {
  const std::vector<int> times = occurrences(symbol);
  std::vector<int> present;
  std::vector<int> repeated;
  for (int rank = 0; rank < ranks_; ++rank) {
    if (times[rank] > 0) present.push_back(rank);
    if (times[rank] > 1) repeated.push_back(rank);
  }
  std::string text = describe_inputs(chunk(symbol), present);
  if (!repeated.empty())
    text += fmt::format(" with {} counted more than once", format_ranks(repeated));
  return text;
}

std::string Symbols::describe(Expected expected) {
  std::vector<int> ranks(expected.last_rank - expected.first_rank + 1);
  std::iota(ranks.begin(), ranks.end(), expected.first_rank);
  return describe_inputs(expected.chunk, ranks);
}

}  // namespace ringrun::detail
