// What the functions of MPI's tool interface share.
#pragma once

#include <algorithm>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/mpi/tools/api.hpp"

namespace ringrun::detail::mpi {

// A function holds this throughout. It fails outside MPI_T_init_thread and MPI_T_finalize.
[[nodiscard]] std::unique_lock<std::mutex> enter_tool_interface();

struct ToolItem {
  std::string name;
  std::string description;
};

// The categories list these.
const std::vector<ToolItem>& control_variables();
const std::vector<ToolItem>& performance_variables();

template <typename Items>
const auto& item_at(const Items& items, int index) {
  if (index < 0 || index >= std::ssize(items)) fail(MPI_T_ERR_INVALID_INDEX, "no such index");
  return items[index];
}

int index_named(const std::vector<ToolItem>& items, std::string_view name);

// Every result of a _get_info function may be left out.
template <typename Result, typename Value>
void store_if_wanted(Result* result, Value value) {
  if (result != nullptr) *result = value;
}
void store_description(const ToolItem& item, char* name, int* name_length, char* description,
                       int* description_length);

// The objects behind one kind of handle, which can tell a wrong handle without following it.
template <typename Value, int kErrorCode>
class HandleSet {
 public:
  template <typename Handle>
  void add(Value value, Handle& handle) {
    handle = reinterpret_cast<Handle>(&values.emplace_back(std::move(value)));
  }
  Value& at(const void* handle) { return *find(handle); }
  template <typename Handle>
  void remove(Handle& handle) {
    values.erase(find(std::exchange(handle, nullptr)));
  }

  std::list<Value> values;

 private:
  auto find(const void* handle) {
    const auto found =
        std::ranges::find(values, handle, [](const Value& value) -> const void* { return &value; });
    if (found == values.end()) fail(kErrorCode, "no such handle");
    return found;
  }
};

}  // namespace ringrun::detail::mpi
