// Best-fit bookkeeping of unused addresses. It never touches the memory itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace ringrun::detail {

struct AddressRange {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;

  std::uintptr_t end() const noexcept { return start + bytes; }
  friend bool operator==(const AddressRange&, const AddressRange&) = default;
};

class FreeRanges {
 public:
  // Joins the range to its free neighbours within `bounds`, and returns the joined range.
  AddressRange add(AddressRange range, AddressRange bounds);
  // Removes a range that add() returned.
  void remove(AddressRange range);
  std::optional<std::uintptr_t> take(std::size_t bytes, std::size_t alignment_bytes);
  // Takes from a free range that has room for the bytes and their padding.
  std::uintptr_t take_from(AddressRange range, std::size_t bytes, std::size_t alignment_bytes);

 private:
  void insert(AddressRange range);

  std::map<std::uintptr_t, std::size_t> by_start_;
  std::set<std::pair<std::size_t, std::uintptr_t>> by_size_;
};

}  // namespace ringrun::detail
