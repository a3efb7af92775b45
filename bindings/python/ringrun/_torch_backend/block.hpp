// Tensors as the one run of bytes that the library takes.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/util/SmallVector.h>

#include <bit>
#include <vector>

#include "c_api.hpp"

namespace ringrun::pytorch {

enum class Access { read, write, update };

// A single plain tensor is used where it is. Anything else is staged: it goes through a packed
// copy, in which the tensors follow one another in row-major order.
class Block {
 public:
  Block() = default;
  Block(at::TensorList tensors, Access access)
      : tensors_(tensors.begin(), tensors.end()), access_(access) {
    TORCH_CHECK_VALUE(!tensors.empty(), "expected a list of one or more tensors");
    is_staged_ = tensors.size() > 1;
    for (const at::Tensor& tensor : tensors) {
      check(tensor);
      bytes_ += tensor.nbytes();
      is_staged_ |= !tensor.is_contiguous() || tensor.is_conj() || tensor.is_neg();
    }
  }

  bool exists() const { return !tensors_.empty(); }
  std::size_t bytes() const { return bytes_; }
  c10::ScalarType dtype() const { return exists() ? tensors_[0].scalar_type() : c10::kByte; }
  c10::Device device() const { return tensors_[0].device(); }
  at::TensorList tensors() const { return {tensors_.data(), tensors_.size()}; }
  bool must_pack() const { return is_staged_ && access_ != Access::write; }
  bool must_unpack() const { return is_staged_ && access_ != Access::read; }

  void stage_if_it_overlaps(const Block& other) {
    if (is_staged_ || other.is_staged_) return;
    const auto start = reinterpret_cast<std::uintptr_t>(tensors_[0].const_data_ptr());
    const auto others = reinterpret_cast<std::uintptr_t>(other.tensors_[0].const_data_ptr());
    is_staged_ = start < others + other.bytes_ && others < start + bytes_;
  }

  // The first call allocates the packed copy, which on a GPU belongs to the current stream.
  void* data() {
    if (!exists()) return nullptr;
    if (!is_staged_) {
      return access_ == Access::read ? const_cast<void*>(tensors_[0].const_data_ptr())
                                     : tensors_[0].mutable_data_ptr();
    }
    if (!packed_.defined()) {
      const at::AutoDispatchBelowADInplaceOrView no_autograd;
      packed_ = at::empty({std::int64_t(bytes_ / tensors_[0].itemsize())}, tensors_[0].options());
    }
    return packed_.mutable_data_ptr();
  }

  // The library copies, in order with the collectives of `comm` if that is not null.
  int copy_on_host(ringrun_comm* comm, bool unpacks, ringrun_request** request) {
    std::vector<Axis> axes;
    for (const at::Tensor& tensor : tensors_) {
      for (std::int64_t axis = 0; axis < tensor.dim(); ++axis)
        axes.push_back({tensor.size(axis), tensor.stride(axis) * tensor.element_size(), -1});
    }
    std::vector<Array> arrays;
    const Axis* next_axes = axes.data();
    for (const at::Tensor& tensor : tensors_) {
      void* first =
          unpacks ? tensor.mutable_data_ptr() : const_cast<void*>(tensor.const_data_ptr());
      arrays.push_back(
          {first, tensor.itemsize(), negated_bytes(tensor), std::size_t(tensor.dim()), next_axes});
      next_axes += tensor.dim();
    }
    return ringrun_private_copy(comm, reinterpret_cast<ringrun_private_array*>(arrays.data()),
                                arrays.size(), data(), unpacks ? 1 : 0, request);
  }

  // PyTorch copies, on the current stream.
  void copy_on_gpu(bool unpacks) {
    data();
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    std::int64_t offset = 0;
    for (const at::Tensor& tensor : tensors_) {
      const at::Tensor part = packed_.narrow(0, offset, tensor.numel()).view(tensor.sizes());
      (unpacks ? tensor : part).copy_(unpacks ? part : tensor);
      offset += tensor.numel();
    }
  }

 private:
  void check(const at::Tensor& tensor) const {
    TORCH_CHECK_VALUE(tensor.layout() == c10::kStrided && !tensor.is_nested(),
                      "this call takes only dense tensors, not ", tensor.layout());
    TORCH_CHECK_VALUE(tensor.scalar_type() == dtype() && tensor.device() == device(),
                      "expected a list of tensors of one dtype, on one device");
    TORCH_CHECK_VALUE(!tensor.is_neg() || tensor.is_floating_point() || tensor.is_complex(),
                      "this tensor is a negated view of integers; call .resolve_neg() on it");
    if (access_ == Access::read || tensor.is_contiguous()) return;
    for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
      TORCH_CHECK_VALUE(tensor.size(axis) == 1 || tensor.stride(axis) != 0,
                        "the tensor for the result is expanded, so that its elements share "
                        "memory; call .contiguous() on it");
    }
  }

  // A bit for each byte of an element that holds a sign which this view inverts.
  static unsigned negated_bytes(const at::Tensor& tensor) {
    const std::size_t part_bytes = tensor.itemsize() / (tensor.is_complex() ? 2 : 1);
    const std::size_t sign_byte = std::endian::native == std::endian::little ? part_bytes - 1 : 0;
    const bool negates_imaginary = tensor.is_complex() && tensor.is_neg() != tensor.is_conj();
    return unsigned(tensor.is_neg()) << sign_byte | unsigned(negates_imaginary)
                                                        << (part_bytes + sign_byte);
  }

  c10::SmallVector<at::Tensor, 1> tensors_;
  Access access_ = Access::read;
  std::size_t bytes_ = 0;
  bool is_staged_ = false;
  at::Tensor packed_;
};

}  // namespace ringrun::pytorch
