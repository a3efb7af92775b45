// The extension module, and the one unit that _torch_build.py compiles.
#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

#include "backend.hpp"
#include "lazy_views.hpp"

namespace ringrun::pytorch {
namespace {

namespace py = pybind11;

// It holds a number and no Python object, since a backend may be freed on any thread.
class PythonOwner final : public Owner {
 public:
  explicit PythonOwner(std::int64_t key) : key_(key) {}

  void named() const override {
    const py::gil_scoped_acquire locked;
    function("group_named")(key_);
  }

  void end(bool aborts) const override {
    const py::gil_scoped_acquire locked;
    function("end_group")(key_, aborts);
  }

  c10::intrusive_ptr<c10d::Backend> split(const std::vector<int>& ranks,
                                          const c10d::Backend::Options& options) const override {
    const py::gil_scoped_acquire locked;
    return function("split_group")(key_, ranks, options.group_name, options.timeout)
        .cast<c10::intrusive_ptr<Backend>>();
  }

 private:
  static py::object function(const char* name) {
    return py::module_::import("ringrun._torch_groups").attr(name);
  }

  std::int64_t key_;
};

c10::intrusive_ptr<Backend> create_backend(std::int64_t key, std::uintptr_t comm,
                                           const std::string& name,
                                           std::vector<std::uint64_t> global_ranks,
                                           std::chrono::milliseconds timeout,
                                           const std::optional<std::string>& gpu_type) {
  auto options = c10::make_intrusive<Backend::Options>("ringrun", timeout);
  options->group_name = name;
  options->global_ranks_in_group = std::move(global_ranks);
  return c10::make_intrusive<Backend>(
      reinterpret_cast<ringrun_comm*>(comm), std::move(options),
      gpu_type ? std::optional(c10::Device(*gpu_type).type()) : std::nullopt,
      std::make_unique<PythonOwner>(key));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void raise_in_python(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const py::object raised =
        py::module_::import("ringrun._errors")
            .attr("native_error")(py::bytes(error.what()), error.status, error.culprit);
    PyErr_SetObject(py::type::handle_of(raised).ptr(), raised.ptr());
  }
}

}  // namespace

PYBIND11_MODULE(ringrun_torch_backend, module) {
  py::register_exception_translator(raise_in_python);
  register_lazy_view_kernels();
  py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
      .def("close", &Backend::close, py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("retains_buffers", &Backend::retains_buffers)
      // PyTorch calls this on the ranks that a new group leaves out, which here have no part.
      .def("perform_nocolor_split", [](const Backend&, const py::object&) {});
  module.def("create_backend", create_backend);
}

}  // namespace ringrun::pytorch
