// table:   rows (4) | column ...
// column:  texts (4) | their bytes (4) | has ends (1) | an id for each row | ends (4 each) | texts
#include "runtime/control/table.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <unordered_map>

#include "base/mapping.hpp"
#include "runtime/control/wire/byte_order.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kEndBytes = sizeof(std::uint32_t);

void check_table(bool is_sound) {
  if (!is_sound) throw Error(Fault::invalid_argument, "a start-up table is malformed");
}

std::size_t id_bytes(std::size_t id_count, std::size_t rows) {
  if (id_count == 1 || id_count == rows) return 0;
  return id_count <= 0x100 ? 1 : id_count <= 0x10000 ? 2 : 4;
}

std::string_view take_table_bytes(std::string_view& bytes, std::size_t count) {
  check_table(count <= bytes.size());
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::uint32_t number_at(std::string_view numbers, std::size_t index, std::size_t width_bytes) {
  std::uint32_t value = 0;
  for (std::size_t at = index * width_bytes; at < (index + 1) * width_bytes; ++at)
    value = value << 8 | static_cast<unsigned char>(numbers[at]);
  return value;
}

std::uint32_t take_table_number(std::string_view& bytes, std::size_t width_bytes) {
  return number_at(take_table_bytes(bytes, width_bytes), 0, width_bytes);
}

void append_column(std::string& bytes, const std::vector<TableRow>& rows, std::size_t column) {
  std::unordered_map<std::string_view, std::uint32_t> id_of_text;
  std::vector<std::uint32_t> ids;
  std::string ends, texts;
  bool has_ends = false;
  for (const TableRow& row : rows) {
    const auto [entry, is_new] = id_of_text.try_emplace(row[column], id_of_text.size());
    ids.push_back(entry->second);
    if (!is_new) continue;
    texts += row[column];
    append_number(ends, static_cast<std::uint32_t>(texts.size()));
    has_ends |= row[column].size() != rows[0][column].size();
  }
  append_number(bytes, static_cast<std::uint32_t>(id_of_text.size()));
  append_number(bytes, static_cast<std::uint32_t>(texts.size()));
  append_number(bytes, static_cast<std::uint8_t>(has_ends));
  const std::size_t width_bytes = id_bytes(id_of_text.size(), rows.size());
  for (const std::uint32_t id : ids) {
    for (std::size_t left = width_bytes; left > 0; --left)
      bytes += static_cast<char>(id >> (8 * (left - 1)));
  }
  if (has_ends) bytes += ends;
  bytes += texts;
}

}  // namespace

std::string encode_table(const std::vector<TableRow>& rows) {
  const std::size_t columns = rows.at(0).size();
  if (std::ranges::any_of(rows, [=](const TableRow& row) { return row.size() != columns; }))
    throw Error(Fault::internal, "the ranks gave rows of different lengths for one table");
  std::string bytes;
  append_number(bytes, static_cast<std::uint32_t>(rows.size()));
  for (std::size_t column = 0; column < columns; ++column) append_column(bytes, rows, column);
  return bytes;
}

Column::Column(std::string_view& bytes, std::uint32_t rows)
    : rows_(rows), id_count_(take_table_number(bytes, 4)) {
  const std::size_t text_bytes = take_table_number(bytes, 4);
  const bool has_ends = take_table_number(bytes, 1) != 0;
  check_table(id_count_ > 0 && id_count_ <= rows);
  ids_ = take_table_bytes(bytes, rows * id_bytes(id_count_, rows));
  ends_ = take_table_bytes(bytes, has_ends ? id_count_ * kEndBytes : 0);
  texts_ = take_table_bytes(bytes, text_bytes);
}

std::uint32_t Column::id_of(int row) const {
  check_table(static_cast<std::uint32_t>(row) < rows_);
  if (ids_.empty()) return id_count_ == 1 ? 0 : row;
  const std::uint32_t id = number_at(ids_, row, id_bytes(id_count_, rows_));
  check_table(id < id_count_);
  return id;
}

std::string_view Column::text_of(std::uint32_t id) const {
  check_table(id < id_count_);
  if (ends_.empty()) {
    const std::size_t length = texts_.size() / id_count_;
    return texts_.substr(id * length, length);
  }
  const std::size_t start = id == 0 ? 0 : number_at(ends_, id - 1, kEndBytes);
  const std::size_t end = number_at(ends_, id, kEndBytes);
  check_table(start <= end && end <= texts_.size());
  return texts_.substr(start, end - start);
}

Table::Table(std::string bytes, int rows) : rows_(rows) {
  const auto kept = std::make_shared<const std::string>(std::move(bytes));
  storage_ = kept;
  find_columns(*kept);
}

// Nothing writes to the mapping, so all ranks read the file's own pages.
Table::Table(const Descriptor& sealed_file, int rows) : rows_(rows) {
  struct stat status {};
  if (::fstat(sealed_file.get(), &status) != 0)
    throw_system_error("receive a start-up table", "raise `ulimit -n`");
  const auto kept = std::make_shared<const Mapping>(
      Mapping::try_copy_on_write(sealed_file.get(), 0, status.st_size));
  if (kept->data() == nullptr) throw_system_error("map a start-up table", "check `ulimit -v`");
  storage_ = kept;
  find_columns({reinterpret_cast<const char*>(kept->data()), kept->size()});
}

void Table::find_columns(std::string_view bytes) {
  check_table(take_table_number(bytes, 4) == static_cast<std::uint32_t>(rows_));
  while (!bytes.empty()) {
    check_table(columns() < kMostTableColumns);
    columns_.emplace_back(bytes, rows_);
  }
}

TableRow Table::row(int index) const {
  TableRow texts;
  texts.reserve(columns_.size());
  for (const Column& one : columns_) texts.emplace_back(one[index]);
  return texts;
}

}  // namespace ringrun::detail::control
