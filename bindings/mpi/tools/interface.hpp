// What the functions of MPI's tool interface share.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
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

// For the last MPI_T_finalize.
void free_control_handles();
void free_tool_sessions();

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
    auto owned = std::make_unique<Value>(std::move(value));
    handle = reinterpret_cast<Handle>(owned.get());
    values_.emplace(handle, std::move(owned));
  }
  Value& at(const void* handle) {
    const auto found = values_.find(handle);
    if (found == values_.end()) fail(kErrorCode, "no such handle");
    return *found->second;
  }
  template <typename Handle>
  void remove(Handle& handle) {
    at(handle);
    values_.erase(std::exchange(handle, nullptr));
  }
  template <typename Visitor>
  void for_each(Visitor visitor) {
    for (auto& [handle, value] : values_) visitor(*value);
  }
  void clear() { values_.clear(); }

 private:
  std::unordered_map<const void*, std::unique_ptr<Value>> values_;
};

}  // namespace ringrun::detail::mpi
