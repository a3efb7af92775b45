#include "launcher/modes/common/report/table.hpp"

#include <algorithm>
#include <utility>

#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"

namespace ringrun::detail {

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  std::vector<std::string> headings;
  headings.reserve(columns_.size());
  for (const Column& column : columns_) headings.push_back(column.heading);
  add_row(std::move(headings));
}

void Table::add_row(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  for (std::size_t index = 0; index < cells.size(); ++index) {
    cells[index] = printable(cells[index]);
    std::size_t& width = columns_[index].least_width;
    width = std::max(width, count_characters(cells[index]));
  }
  rows_.push_back(std::move(cells));
}

std::string Table::text() const { return text_from(0); }

void Table::print() { print_text(text_from(std::exchange(printed_rows_, rows_.size()))); }

std::string Table::text_from(std::size_t first_row) const {
  std::string text;
  for (std::size_t row = first_row; row < rows_.size(); ++row) {
    std::string line;
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const std::string& cell = rows_[row][index];
      const std::size_t padding = columns_[index].least_width - count_characters(cell);
      const std::size_t before = columns_[index].align == Align::right ? padding : 0;
      line.append(before, ' ').append(cell).append(padding - before + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + "\n";
  }
  return text;
}

}  // namespace ringrun::detail
