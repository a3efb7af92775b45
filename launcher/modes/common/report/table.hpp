#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace ringrun::detail {

enum class Align { left, right };

struct Column {
  std::string heading;
  Align align = Align::right;
  std::size_t least_width = 0;
};

// Aligned columns of text. Cells may hold users' text; missing ones are empty.
class Table {
 public:
  explicit Table(std::vector<Column> columns);

  void add_row(std::vector<std::string> cells);
  std::string text() const;

  // Prints the rows that have not been printed yet, the first time below the headings. A table that
  // is printed as it grows stays aligned if its columns' least widths are enough.
  void print();

 private:
  std::string text_from(std::size_t first_row) const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;  // the headings first
  std::size_t printed_rows_ = 0;
};

}  // namespace ringrun::detail
