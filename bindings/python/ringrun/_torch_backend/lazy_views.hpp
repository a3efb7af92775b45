// Lets lazy conjugates and negations reach the backend as they are.
//
// c10d's schemas do not say which tensors are written. So PyTorch would pass on a copy of such a
// view, and the result would be lost in it. A copy of an input would miss an earlier call's result.
#pragma once

#include <torch/library.h>

#include <algorithm>
#include <span>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

namespace ringrun::pytorch {

inline constexpr const char* kGroupArgument = "process_group";

inline bool is_served_by_ringrun(c10d::ProcessGroup& group, c10::DeviceType type) {
  const std::vector<c10::Device> devices = group.getDeviceTypes();
  return std::ranges::count(devices, c10::Device(type)) > 0 &&
         group.getBackend(type)->getBackendName() == "ringrun";
}

// Any other backend gets the copies that it would get without this kernel.
inline void pass_lazy_views(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                            torch::jit::Stack* stack) {
  const auto arguments = std::span(*stack).last(op.schema().arguments().size());
  const auto group = arguments[op.schema().argumentIndexWithName(kGroupArgument).value()]
                         .toCustomClass<c10d::ProcessGroup>();
  const auto passed = [&](const at::Tensor& tensor) {
    const bool is_lazy = tensor.is_conj() || tensor.is_neg();
    return is_lazy && !is_served_by_ringrun(*group, tensor.device().type()) ? tensor.clone()
                                                                            : tensor;
  };
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor()) {
      argument = passed(argument.toTensor());
    } else if (argument.isTensorList()) {
      std::vector<at::Tensor> tensors = argument.toTensorVector();
      for (at::Tensor& tensor : tensors) tensor = passed(tensor);
      argument = tensors;
    }
  }
  const c10::DispatchKey last = std::min(c10::DispatchKey::Conjugate, c10::DispatchKey::Negative);
  op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, last), stack);
}

// For every operator of c10d's that takes a group. They differ between PyTorch's releases.
inline void register_lazy_view_kernels() {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  // Never freed, since that would remove its kernels.
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "c10d", std::nullopt, __FILE__, __LINE__);
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (!name.name.starts_with("c10d::")) continue;
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || !op->schema().argumentIndexWithName(kGroupArgument)) continue;
    for (const c10::DispatchKey key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative}) {
      if (op->hasKernelForDispatchKey(key)) continue;
      library->impl(
          c10::toString(name).c_str(),
          torch::dispatch(key, torch::CppFunction::makeFromBoxedFunction<&pass_lazy_views>()));
    }
  }
}

}  // namespace ringrun::pytorch
