#include "runtime/array_copy.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "gpu/memory.hpp"
#include "gpu/pipeline.hpp"

namespace ringrun::detail {
namespace {

using Axis = ringrun_private_axis;

// A transposed matrix is copied in strips of this many columns, whose lines then stay in the cache
// from one row to the next.
constexpr std::ptrdiff_t kStripColumns = 32;

bool is_indirect(const Axis& axis) { return axis.suboffset_bytes >= 0; }

template <bool kUnpacks>
[[gnu::always_inline]] inline void copy_matrix_of(std::size_t run_bytes, std::byte* data, Axis rows,
                                                  Axis columns, std::byte* packed) {
  const bool is_transposed = std::abs(rows.stride_bytes) < std::abs(columns.stride_bytes);
  const std::ptrdiff_t strip = is_transposed ? kStripColumns : columns.length;
  for (std::ptrdiff_t first = 0; first < columns.length; first += strip) {
    const std::ptrdiff_t end = std::min(first + strip, columns.length);
    for (std::ptrdiff_t row = 0; row < rows.length; ++row) {
      for (std::ptrdiff_t column = first; column < end; ++column) {
        std::byte* strided = data + row * rows.stride_bytes + column * columns.stride_bytes;
        std::byte* dense = packed + (row * columns.length + column) * run_bytes;
        std::memcpy(kUnpacks ? strided : dense, kUnpacks ? dense : strided, run_bytes);
      }
    }
  }
}

// A constant size lets the compiler turn each memcpy into one instruction.
template <bool kUnpacks>
void copy_matrix(std::size_t run_bytes, std::byte* data, Axis rows, Axis columns,
                 std::byte* packed) {
  switch (run_bytes) {
    case 1: return copy_matrix_of<kUnpacks>(1, data, rows, columns, packed);
    case 2: return copy_matrix_of<kUnpacks>(2, data, rows, columns, packed);
    case 4: return copy_matrix_of<kUnpacks>(4, data, rows, columns, packed);
    case 8: return copy_matrix_of<kUnpacks>(8, data, rows, columns, packed);
    default: return copy_matrix_of<kUnpacks>(run_bytes, data, rows, columns, packed);
  }
}

// Returns the end of the packed bytes.
template <bool kUnpacks>
std::byte* copy_runs(std::size_t run_bytes, std::byte* data, std::span<const Axis> axes,
                     std::byte* packed) {
  if (axes.size() <= 2 && std::ranges::none_of(axes, is_indirect)) {
    constexpr Axis kOnce{1, 0, -1};
    const Axis rows = axes.size() == 2 ? axes.front() : kOnce;
    const Axis columns = axes.empty() ? kOnce : axes.back();
    copy_matrix<kUnpacks>(run_bytes, data, rows, columns, packed);
    return packed + rows.length * columns.length * run_bytes;
  }
  const Axis& outer = axes.front();
  for (std::ptrdiff_t index = 0; index < outer.length; ++index) {
    std::byte* inner = data + index * outer.stride_bytes;
    if (is_indirect(outer)) inner = *reinterpret_cast<std::byte**>(inner) + outer.suboffset_bytes;
    packed = copy_runs<kUnpacks>(run_bytes, inner, axes.subspan(1), packed);
  }
  return packed;
}

// For axes without pointers.
class AxesLayout final : public gpu::Layout {
 public:
  AxesLayout(std::byte* data, std::size_t run_bytes, std::span<const Axis> axes)
      : row_{data, run_bytes}, outer_axes_(axes) {
    if (axes.empty()) return;
    row_.repeats = axes.back().length;
    row_.stride_bytes = axes.back().stride_bytes;
    outer_axes_ = axes.first(axes.size() - 1);
  }

  gpu::Runs runs_at(std::size_t offset_bytes, std::size_t most_bytes) override {
    gpu::Runs row = row_;
    auto index = static_cast<std::ptrdiff_t>(offset_bytes / row.total_bytes());
    for (auto axis = outer_axes_.rbegin(); axis != outer_axes_.rend(); ++axis) {
      row.first += index % axis->length * axis->stride_bytes;
      index /= axis->length;
    }
    return row.part(offset_bytes % row.total_bytes(), most_bytes);
  }

 private:
  gpu::Runs row_;
  std::span<const Axis> outer_axes_;
};

}  // namespace

ArrayCopy::ArrayCopy(std::span<const ringrun_private_array> arrays, std::byte* packed, bool unpacks)
    : packed_(packed), unpacks_(unpacks) {
  arrays_.reserve(arrays.size());
  for (const ringrun_private_array& described : arrays) {
    Array array = simplified(described);
    if (array.bytes == 0) continue;
    if (std::ranges::none_of(array.axes, is_indirect)) array.gpu = gpu::locate(array.data).context;
    if (array.gpu != nullptr) array.program_work = gpu::Event::after_program(*array.gpu, nullptr);
    arrays_.push_back(std::move(array));
  }
}

// Joins neighbouring axes where one stride serves both.
ArrayCopy::Array ArrayCopy::simplified(const ringrun_private_array& array) {
  Array result{.data = static_cast<std::byte*>(array.data),
               .item_bytes = array.item_bytes,
               .negated_bytes = array.negated_bytes,
               .bytes = array.item_bytes,
               .run_bytes = array.item_bytes,
               .axes = {}};
  std::vector<Axis>& axes = result.axes;
  for (Axis axis : std::span(array.axes, array.dimensions)) {
    result.bytes *= axis.length;
    if (axis.length == 1 && !is_indirect(axis)) continue;
    if (!axes.empty() && !is_indirect(axes.back()) &&
        axes.back().stride_bytes == axis.length * axis.stride_bytes) {
      axis.length *= axes.back().length;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  if (!axes.empty() && !is_indirect(axes.back()) &&
      axes.back().stride_bytes == std::ptrdiff_t(array.item_bytes)) {
    result.run_bytes *= axes.back().length;
    axes.pop_back();
  }
  return result;
}

void ArrayCopy::flip_signs(const Array& array, std::byte* packed) {
  for (unsigned rest = array.negated_bytes; rest != 0; rest &= rest - 1) {
    for (std::size_t at = std::countr_zero(rest); at < array.bytes; at += array.item_bytes)
      packed[at] ^= std::byte{0x80};
  }
}

void ArrayCopy::copy(Array& array, std::byte* packed) const {
  if (array.gpu == nullptr) {
    (unpacks_ ? copy_runs<true> : copy_runs<false>)(array.run_bytes, array.data, array.axes,
                                                    packed);
    return;
  }
  array.program_work.wait();
  AxesLayout layout(array.data, array.run_bytes, array.axes);
  if (!unpacks_) return gpu::Download(*array.gpu, layout, array.bytes).read(0, packed, array.bytes);
  gpu::Upload upload(*array.gpu, layout, array.bytes);
  upload.write(0, packed, array.bytes);
  upload.finish();
}

void ArrayCopy::run() {
  std::byte* packed = packed_;
  for (Array& array : arrays_) {
    if (unpacks_) flip_signs(array, packed);
    copy(array, packed);
    if (!unpacks_) flip_signs(array, packed);
    packed += array.bytes;
  }
}

}  // namespace ringrun::detail
