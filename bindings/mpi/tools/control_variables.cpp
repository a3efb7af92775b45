// Control variables: a rank's options, as the texts of their environment variables.
#include <cstdlib>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/tools/interface.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr int kMostValueBytes = 2048;

// Each holds its variable's index.
auto& control_handles = *new HandleSet<int, MPI_T_ERR_INVALID_HANDLE>;

}  // namespace

const std::vector<ToolItem>& control_variables() {
  static const auto* const items = [] {
    auto* listed = new std::vector<ToolItem>;
    for (const OptionSpec& option : option_table()) {
      listed->push_back({option.variable(), std::string(option.help)});
    }
    return listed;
  }();
  return *items;
}

void free_control_handles() { control_handles.clear(); }

void api::T_cvar_get_num(int& count) {
  const auto lock = enter_tool_interface();
  count = std::ssize(control_variables());
}

void api::T_cvar_get_index(const char* name, int& index) {
  const auto lock = enter_tool_interface();
  index = index_named(control_variables(), name);
}

void api::T_cvar_get_info(int index, char* name, int* name_len, int* verbosity,
                          MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len,
                          int* bind, int* scope) {
  const auto lock = enter_tool_interface();
  store_description(item_at(control_variables(), index), name, name_len, desc, desc_len);
  store_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  store_if_wanted(datatype, MPI_CHAR);
  store_if_wanted(enumtype, MPI_T_ENUM_NULL);
  store_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
  store_if_wanted(scope, MPI_T_SCOPE_ALL_EQ);
}

void api::T_cvar_handle_alloc(int index, void* /*object*/, MPI_T_cvar_handle& handle, int& count) {
  const auto lock = enter_tool_interface();
  item_at(control_variables(), index);
  control_handles.add(index, handle);
  count = kMostValueBytes;
}

void api::T_cvar_handle_free(MPI_T_cvar_handle& handle) {
  const auto lock = enter_tool_interface();
  control_handles.remove(handle);
}

void api::T_cvar_read(MPI_T_cvar_handle handle, void* buf) {
  const auto lock = enter_tool_interface();
  const char* value = std::getenv(control_variables()[control_handles.at(handle)].name.c_str());
  store_text(static_cast<char*>(buf), kMostValueBytes, value != nullptr ? value : "");
}

void api::T_cvar_write(MPI_T_cvar_handle handle, const void* buf) {
  const auto lock = enter_tool_interface();
  const OptionSpec& option = option_table()[control_handles.at(handle)];
  const char* value = &required(static_cast<const char*>(buf), "the value");
  if (environment.runtime != nullptr) fail(MPI_T_ERR_CVAR_SET_NOT_NOW, "set it before MPI_Init");
  if (std::string_view(value).size() >= kMostValueBytes) fail(MPI_T_ERR_INVALID, "it is too long");
  Options checked;
  if (*value != '\0') option.apply(checked, value, option.variable());
  if (::setenv(option.variable().c_str(), value, 1) != 0) throw std::bad_alloc();
}

}  // namespace ringrun::detail::mpi
