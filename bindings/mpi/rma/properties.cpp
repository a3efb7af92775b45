// What a program can ask of a window, or set on it.
#include <algorithm>

#include "bindings/mpi/rma/api.hpp"
#include "bindings/mpi/rma/waiting.hpp"

namespace ringrun::detail::mpi {
namespace rma {
namespace {

AttributeValue* find_attribute(MPI_Win handle, int key) {
  Window& window = window_of(handle);
  for (auto& [predefined_key, value] : window.predefined_attributes) {
    if (predefined_key == key) return &value;
  }
  return window.attributes.find(key);
}

Window& dynamic_window_of(MPI_Win handle) {
  Window& window = window_of(handle);
  if (!window.is_dynamic()) {
    fail(MPI_ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic");
  }
  return window;
}

}  // namespace
}  // namespace rma

void api::Win_get_group(MPI_Win win, MPI_Group& group) {
  const Comm& comm = *rma::window_of(win).comm;
  publish_group(members_of(comm), comm.session, group);
}

void api::Win_set_info(MPI_Win win, MPI_Info info) {
  rma::window_of(win).apply_hints(hints_of(info));
}

void api::Win_get_info(MPI_Win win, MPI_Info& info) {
  publish_info(rma::window_of(win).hints, info);
}

void api::Win_set_name(MPI_Win win, const char* name) { rma::window_of(win).name = name; }

void api::Win_get_name(MPI_Win win, char* name, int& length) {
  length = store_text(name, MPI_MAX_OBJECT_NAME,
                      win == MPI_WIN_NULL ? "MPI_WIN_NULL" : rma::window_of(win).name);
}

// A part that is not mapped here is reported as empty.
void api::Win_shared_query(MPI_Win win, int rank, MPI_Aint& size, MPI_Aint& disp_unit,
                           void*& base) {
  const rma::Window& window = rma::window_of(win);
  if (window.is_dynamic()) fail(MPI_ERR_RMA_FLAVOR, "a dynamic window has no parts to share");
  if (rank == MPI_PROC_NULL) {
    const std::span targets(window.targets.get(), window.size);
    const auto first = std::ranges::find_if(targets, [](const rma::Target& target) {
      return target.base != nullptr && target.bytes > 0;
    });
    rank = first != targets.end() ? static_cast<int>(first - targets.begin()) : 0;
  }
  const rma::Target& target = checked_target(window, rank);
  size = target.base != nullptr ? target.bytes : 0;
  disp_unit = static_cast<MPI_Aint>(target.disp_unit);
  base = target.base;
}

void api::Win_attach(MPI_Win win, void* base, MPI_Aint size) {
  rma::Window& window = rma::dynamic_window_of(win);
  if (size < 0) fail_value(MPI_ERR_SIZE, "the size", size, "must not be negative");
  if (base == nullptr && size > 0) fail(MPI_ERR_BASE, "the memory's address is NULL");
  window.note_memory(base, size);
  const std::lock_guard lock(running_runtime()->loop());
  window.attached.attach(static_cast<MPI_Count>(number_of(base)), size);
}

void api::Win_detach(MPI_Win win, const void* base) {
  rma::Window& window = rma::dynamic_window_of(win);
  const std::lock_guard lock(running_runtime()->loop());
  window.attached.detach(static_cast<MPI_Count>(number_of(base)));
}

void api::Win_set_attr(MPI_Win win, int keyval, void* value) {
  rma::window_of(win).attributes.set(win, keyval, AttributeValue(value));
}

void api::Win_set_attr_x(MPI_Win win, int keyval, MPI_Aint value, int form) {
  rma::window_of(win).attributes.set(win, keyval, {value, form});
}

void api::Win_get_attr(MPI_Win win, int keyval, void*& value, int& flag) {
  store_attribute(rma::find_attribute(win, keyval), value, flag);
}

void api::Win_get_attr_x(MPI_Win win, int keyval, MPI_Aint& value, int& flag) {
  store_attribute(rma::find_attribute(win, keyval), value, flag);
}

void api::Win_delete_attr(MPI_Win win, int keyval) {
  rma::window_of(win).attributes.remove(win, keyval);
}

}  // namespace ringrun::detail::mpi
