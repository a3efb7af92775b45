// The life of the tool interface, and its categories.
#include "bindings/mpi/tools/interface.hpp"

#include <numeric>

namespace ringrun::detail::mpi {
namespace {

std::mutex tool_mutex;
int tool_users = 0;

enum Category { kOptionsCategory, kCommunicatorsCategory };

const std::vector<ToolItem>& categories() {
  static const auto* const items = new std::vector<ToolItem>{
      {"options", "The options of a rank"}, {"communicators", "What communicators have done"}};
  return *items;
}

int members_in(int category, Category holder, const std::vector<ToolItem>& items) {
  item_at(categories(), category);
  return category == holder ? static_cast<int>(items.size()) : 0;
}

void store_indices(int count, int capacity, int* indices) {
  std::iota(indices, indices + std::clamp(capacity, 0, count), 0);
}

void store_tool_text(std::string_view text, char* result, int* length) {
  if (length == nullptr) return;
  const bool is_query = result == nullptr || *length <= 0;
  *length = 1 + (is_query ? static_cast<int>(text.size()) : store_text(result, *length, text));
}

}  // namespace

std::unique_lock<std::mutex> enter_tool_interface() {
  std::unique_lock lock(tool_mutex);
  if (tool_users == 0) fail(MPI_T_ERR_NOT_INITIALIZED, "call MPI_T_init_thread first");
  return lock;
}

int index_named(const std::vector<ToolItem>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &ToolItem::name);
  if (found == items.end()) fail(MPI_T_ERR_INVALID_NAME, "no such name");
  return static_cast<int>(found - items.begin());
}

void store_description(const ToolItem& item, char* name, int* name_length, char* description,
                       int* description_length) {
  store_tool_text(item.name, name, name_length);
  store_tool_text(item.description, description, description_length);
}

void api::T_init_thread(int level, int& provided) {
  if (level != MPI_THREAD_SINGLE && level != MPI_THREAD_FUNNELED &&
      level != MPI_THREAD_SERIALIZED && level != MPI_THREAD_MULTIPLE)
    fail(MPI_T_ERR_INVALID, "no such thread level");
  const std::lock_guard lock(tool_mutex);
  ++tool_users;
  provided = level;
}

void api::T_finalize() {
  const auto lock = enter_tool_interface();
  if (--tool_users > 0) return;
  free_control_handles();
  free_tool_sessions();
}

void api::T_category_get_num(int& count) {
  const auto lock = enter_tool_interface();
  count = std::ssize(categories());
}

void api::T_category_changed(int& update_number) {
  const auto lock = enter_tool_interface();
  update_number = 0;
}

void api::T_category_get_index(const char* name, int& index) {
  const auto lock = enter_tool_interface();
  index = index_named(categories(), name);
}

void api::T_category_get_info(int index, char* name, int* name_len, char* desc, int* desc_len,
                              int* num_cvars, int* num_pvars, int* num_categories) {
  const auto lock = enter_tool_interface();
  store_description(item_at(categories(), index), name, name_len, desc, desc_len);
  store_if_wanted(num_cvars, members_in(index, kOptionsCategory, control_variables()));
  store_if_wanted(num_pvars, members_in(index, kCommunicatorsCategory, performance_variables()));
  store_if_wanted(num_categories, 0);
}

void api::T_category_get_cvars(int index, int len, int* indices) {
  const auto lock = enter_tool_interface();
  store_indices(members_in(index, kOptionsCategory, control_variables()), len, indices);
}

void api::T_category_get_pvars(int index, int len, int* indices) {
  const auto lock = enter_tool_interface();
  store_indices(members_in(index, kCommunicatorsCategory, performance_variables()), len, indices);
}

// No category holds another, or an event.
void api::T_category_get_num_events(int index, int& count) {
  const auto lock = enter_tool_interface();
  item_at(categories(), index);
  count = 0;
}

void api::T_category_get_categories(int index, int /*len*/, int* /*indices*/) {
  const auto lock = enter_tool_interface();
  item_at(categories(), index);
}

void api::T_category_get_events(int index, int len, int* indices) {
  T_category_get_categories(index, len, indices);
}

}  // namespace ringrun::detail::mpi
