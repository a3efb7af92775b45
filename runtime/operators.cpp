#include "runtime/operators.hpp"

#include <fmt/format.h>

#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

constexpr ringrun_op kFirstCustomOp = 256;
constexpr std::size_t kMostNameBytes = 64;
constexpr std::size_t kMostElementBytes = kGiB;

struct OperatorTable {
  std::mutex mutex;
  std::deque<Reducer> reducers;  // a freed one has no `combine`
  std::vector<ringrun_op> spare;
  std::set<std::string> names;  // journals point at these, so they stay

  Reducer& at(ringrun_op op) {
    const std::size_t index = std::size_t(op) - kFirstCustomOp;
    if (op < kFirstCustomOp || index >= reducers.size() || reducers[index].combine == nullptr) {
      throw Error(
          Fault::invalid_argument, fmt::format("there is no operator {}", op),
          "give RINGRUN_SUM or the like, or one from ringrun_op_create that has not been freed");
    }
    return reducers[index];
  }
};

// Never destroyed: other threads may be using it while the process exits.
OperatorTable& registry() {
  static OperatorTable& only = *new OperatorTable;
  return only;
}

[[gnu::noinline]] const Reducer& find_custom_reducer(ringrun_type type, ringrun_op op) {
  if (type < 0 || type > RINGRUN_CUSTOM) {
    throw Error(Fault::invalid_argument, fmt::format("there is no type {}", type),
                "give RINGRUN_F64 or the like");
  }
  const std::lock_guard lock(registry().mutex);
  const Reducer& reducer = registry().at(op);
  if (type != RINGRUN_CUSTOM && bytes_of(DataType(type)) != reducer.element_bytes) {
    throw Error(Fault::invalid_argument,
                fmt::format("the operator {} does not fit the type {}", quote(reducer.name),
                            name_of(DataType(type))),
                "give the type RINGRUN_CUSTOM");
  }
  return reducer;
}

}  // namespace

const Reducer& find_reducer(ringrun_type type, ringrun_op op) {
  const bool is_built_in =
      op >= 0 && op <= RINGRUN_LOGICAL_XOR && type >= 0 && type <= RINGRUN_CUSTOM;
  return is_built_in ? builtin_reducer(DataType(type), ReduceOp(op))
                     : find_custom_reducer(type, op);
}

ringrun_op create_operator(const char* name, CombineFunction combine, void* context,
                           std::size_t element_bytes, bool commutative) {
  if (element_bytes == 0 || element_bytes > kMostElementBytes) {
    throw Error(Fault::invalid_argument,
                "an operator cannot have elements of " + format_bytes(element_bytes),
                "give a size from 1 B to " + format_bytes(kMostElementBytes));
  }
  OperatorTable& all = registry();
  const std::lock_guard lock(all.mutex);
  const std::string& kept_name =
      *all.names.emplace(std::string_view(name).substr(0, kMostNameBytes)).first;
  if (all.spare.empty()) {
    all.spare.push_back(kFirstCustomOp + static_cast<ringrun_op>(all.reducers.size()));
    all.reducers.emplace_back();
  }
  const ringrun_op op = all.spare.back();
  all.reducers[op - kFirstCustomOp] =
      custom_reducer(combine, context, element_bytes, commutative, kept_name.c_str());
  all.spare.pop_back();
  return op;
}

const char* interned_name(const char* name) {
  const std::lock_guard lock(registry().mutex);
  return registry().names.emplace(name).first->c_str();
}

void free_operator(ringrun_op op) {
  OperatorTable& all = registry();
  const std::lock_guard lock(all.mutex);
  all.at(op).combine = nullptr;
  all.spare.push_back(op);
}

}  // namespace ringrun::detail
