// What the ranks of a job tell each other at start-up: a row of short texts from each.
//
// A table is read where it lies, so the ranks of a host can share one copy and none has to parse
// it. Each column holds a text once, however many ranks gave it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace ringrun::detail::control {

inline constexpr int kMostTableColumns = 8;

using TableRow = std::vector<std::string>;

// Throws unless all rows are equally long.
std::string encode_table(const std::vector<TableRow>& rows);

// A view into a Table. A look-up throws if it finds the table malformed.
class Column {
 public:
  // Takes the column off the front of `bytes`.
  Column(std::string_view& bytes, std::uint32_t rows);

  // Rows with equal texts have equal ids. They count from 0, in the order of their first rows.
  std::uint32_t id_of(int row) const;
  std::uint32_t id_count() const noexcept { return id_count_; }
  std::string_view text_of(std::uint32_t id) const;
  std::string_view operator[](int row) const { return text_of(id_of(row)); }

 private:
  std::uint32_t rows_;
  std::uint32_t id_count_;
  std::string_view ids_;   // empty if all texts are equal, or none are
  std::string_view ends_;  // of the texts; empty if they are equally long
  std::string_view texts_;
};

// Copies share their bytes.
class Table {
 public:
  Table() = default;
  // These two throw if the table is malformed, or has another number of rows.
  Table(std::string bytes, int rows);
  Table(const Descriptor& sealed_file, int rows);

  int rows() const noexcept { return rows_; }
  int columns() const noexcept { return static_cast<int>(columns_.size()); }
  const Column& column(int index) const { return columns_.at(index); }
  TableRow row(int index) const;

 private:
  void find_columns(std::string_view bytes);

  std::shared_ptr<const void> storage_;
  int rows_ = 0;
  std::vector<Column> columns_;
};

}  // namespace ringrun::detail::control
