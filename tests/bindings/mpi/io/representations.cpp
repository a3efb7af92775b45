// external32, and representations that a program registers.
#include <cstddef>
#include <cstring>

#include "cases.hpp"

namespace {

constexpr int kWideBytes = 6;

// The datatype is an int, with any extent.
std::byte* int_at(void* buffer, MPI_Datatype type, MPI_Offset index) {
  MPI_Aint lower_bound = 0, extent = 0;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  return static_cast<std::byte*>(buffer) + index * extent;
}

int write_wide(void* buffer, MPI_Datatype type, int count, void* stored, MPI_Offset first, void*) {
  for (int index = 0; index < count; ++index) {
    char* const item = static_cast<char*>(stored) + index * kWideBytes;
    item[0] = 'i';
    std::memcpy(item + 1, int_at(buffer, type, first + index), sizeof(int));
    item[kWideBytes - 1] = '.';
  }
  return MPI_SUCCESS;
}

int read_wide(void* buffer, MPI_Datatype type, int count, void* stored, MPI_Offset first, void*) {
  for (int index = 0; index < count; ++index) {
    const char* const item = static_cast<char*>(stored) + index * kWideBytes;
    if (item[0] != 'i' || item[kWideBytes - 1] != '.') return MPI_ERR_OTHER;
    std::memcpy(int_at(buffer, type, first + index), item + 1, sizeof(int));
  }
  return MPI_SUCCESS;
}

int extent_in_state(MPI_Datatype type, MPI_Aint* extent, void* state) {
  *extent = type == MPI_INT ? *static_cast<int*>(state) : MPI_UNDEFINED;
  return MPI_SUCCESS;
}

MPI_Aint extent_in(MPI_File file, MPI_Datatype type) {
  MPI_Aint extent = 0;
  MPI_File_get_type_extent(file, type, &extent);
  return extent;
}

}  // namespace

void register_wide_ints() {
  static int bytes = kWideBytes;
  EXPECT(MPI_Register_datarep("wide", read_wide, write_wide, extent_in_state, &bytes) ==
         MPI_SUCCESS);
}

void external32() {
  struct Record {
    long count;
    double weight;
    short kind;
    bool operator==(const Record&) const = default;
  };
  const int lengths[] = {1, 1, 1};
  const MPI_Aint offsets[] = {offsetof(Record, count), offsetof(Record, weight),
                              offsetof(Record, kind)};
  const MPI_Datatype members[] = {MPI_LONG, MPI_DOUBLE, MPI_SHORT};
  MPI_Datatype record = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, lengths, offsets, members, &record);
  MPI_Type_commit(&record);

  // The windows cut through numbers.
  MPI_File file = open_file(
      "portable", kCreate | MPI_MODE_DELETE_ON_CLOSE,
      {{"cb_buffer_size", "5"}, {"romio_cb_write", "enable"}, {"romio_cb_read", "enable"}});
  MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
  EXPECT(extent_in(file, MPI_LONG) == 4);
  const std::vector<Record> records(3, {-2, 1.5, 0x0102});
  MPI_File_write_at_all(file, 42 * rank, records.data(), 3, record, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  Bytes expected;
  for (int index = 0; index < 3 * size; ++index) {
    expected.insert(expected.end(), {0xff, 0xff, 0xff, 0xfe, 0x3f, 0xf8, 0, 0, 0, 0, 0, 0, 1, 2});
  }
  EXPECT(contents_of("portable") == expected);

  MPI_File_set_size(file, 14 * 2 + 4 + 3);
  std::vector<Record> found(3);
  MPI_Status status{};
  MPI_File_read_at_all(file, 0, found.data(), 3, record, &status);
  int numbers = 0;
  MPI_Get_elements(&status, record, &numbers);
  EXPECT(numbers == 7 && found[1] == records[1] && found[2] == Record({-2, 0, 0}));

  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  const long huge = rank == 1 ? 1L << 40 : 1;
  EXPECT_CLASS(MPI_File_write_at_all(file, 4 * rank, &huge, 1, MPI_LONG, &status),
               rank == 1 ? MPI_ERR_CONVERSION : MPI_SUCCESS);
  MPI_File_close(&file);
  MPI_Type_free(&record);
}

void registered() {
  register_wide_ints();
  static int native_bytes = sizeof(int);
  const auto register_plain = [](const char* name) {
    return MPI_Register_datarep_c(name, MPI_CONVERSION_FN_NULL_C, MPI_CONVERSION_FN_NULL_C,
                                  extent_in_state, &native_bytes);
  };
  EXPECT(register_plain("plain") == MPI_SUCCESS);
  EXPECT_CLASS(register_plain("external32"), MPI_ERR_DUP_DATAREP);

  // More than is converted or staged at once.
  std::vector<int> values(800'000, rank);
  values.back() = -1;
  std::vector<int> found(values.size());
  const int count = static_cast<int>(values.size());
  MPI_File file = open_file("registered", kCreate | MPI_MODE_DELETE_ON_CLOSE);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "wide", MPI_INFO_NULL);
  EXPECT(extent_in(file, MPI_INT) == kWideBytes && extent_in(file, MPI_2INT) == 2 * kWideBytes);
  if (rank == 0) {
    MPI_File_write_at(file, 0, values.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, found.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT(found == values);
  }

  MPI_File_set_size(file, 0);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "plain", MPI_INFO_NULL);
  MPI_File_write_ordered(file, values.data(), 2, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  EXPECT(ints_in("registered").at(2 * rank + 1) == rank);

  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  EXPECT_CLASS(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "wide", MPI_INFO_NULL),
               MPI_ERR_VALUE_TOO_LARGE);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "wide", MPI_INFO_NULL);
  EXPECT_CLASS(MPI_File_read_all(file, found.data(), 1, MPI_INT, MPI_STATUS_IGNORE),
               MPI_ERR_CONVERSION);
  MPI_File_close(&file);
}
