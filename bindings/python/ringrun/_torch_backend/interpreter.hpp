#pragma once

#include <pybind11/pybind11.h>

#include <optional>

namespace ringrun::pytorch {

// For a thread that will wait. The group's threads need the interpreter's lock to run callbacks
// and to free tensors, and some of PyTorch's bindings call with it.
class WithoutInterpreterLock {
 public:
  WithoutInterpreterLock() {
    if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) release_.emplace();
  }

 private:
  std::optional<pybind11::gil_scoped_release> release_;
};

}  // namespace ringrun::pytorch
