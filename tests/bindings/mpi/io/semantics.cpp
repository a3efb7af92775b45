// Modes, pointers, sizes, hints and argument checks. These need two ranks or more.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "cases.hpp"

namespace {

void forgive(MPI_File*, int* code, ...) { *code = MPI_SUCCESS; }

int try_open(const char* name, int amode) {
  MPI_File file = MPI_FILE_NULL;
  const int code = MPI_File_open(world, name, amode, MPI_INFO_NULL, &file);
  EXPECT((code == MPI_SUCCESS) == (file != MPI_FILE_NULL));
  return code == MPI_SUCCESS ? MPI_File_close(&file) : code;
}

MPI_Offset asked(int (*inquiry)(MPI_File, MPI_Offset*), MPI_File file) {
  MPI_Offset answer = -1;
  inquiry(file, &answer);
  return answer;
}

int try_view(MPI_File file, std::vector<int> lengths, std::vector<int> starts) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_indexed(int(lengths.size()), lengths.data(), starts.data(), MPI_INT, &type);
  MPI_Type_commit(&type);
  const int code = MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL);
  MPI_Type_free(&type);
  return code;
}

std::vector<int> counting(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

void modes() {
  const int absent = try_open("absent", MPI_MODE_RDONLY);
  EXPECT(class_of(absent) == MPI_ERR_NO_SUCH_FILE && says(absent, "'absent': No such file"));
  EXPECT_CLASS(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
  for (const int amode : {0, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDONLY | MPI_MODE_CREATE,
                          MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, kCreate | MPI_MODE_NOCHECK}) {
    EXPECT_CLASS(try_open("new", amode), MPI_ERR_AMODE);
  }
  const int differing = try_open("new", rank == 1 ? kCreate | MPI_MODE_APPEND : kCreate);
  EXPECT(class_of(differing) == MPI_ERR_NOT_SAME && says(differing, "rank 1 gave"));
  EXPECT(!exists("new"));

  MPI_Errhandler forgiving = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(forgive, &forgiving);
  MPI_File_set_errhandler(MPI_FILE_NULL, forgiving);
  EXPECT(MPI_File_delete("absent", MPI_INFO_NULL) == MPI_SUCCESS);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  MPI_Errhandler_free(&forgiving);

  MPI_Barrier(world);
  EXPECT(try_open("ufs:new", kCreate | MPI_MODE_EXCL) == MPI_SUCCESS && exists("new"));
  EXPECT_CLASS(try_open("new", kCreate | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
  EXPECT(try_open("12:30", kCreate) == MPI_SUCCESS && exists("12:30"));
  MPI_File file = open_file("new", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
  const std::string folder = std::to_string(rank);
  EXPECT(mkdir(folder.c_str(), 0700) == 0 && chdir(folder.c_str()) == 0);
  MPI_File_close(&file);
  EXPECT(chdir("..") == 0 && rmdir(folder.c_str()) == 0 && !exists("new"));
  if (rank != 0) return;
  EXPECT(MPI_File_delete("LUSTRE:12:30", MPI_INFO_NULL) == MPI_SUCCESS);
  EXPECT_CLASS(MPI_File_delete("12:30", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
}

void pointers() {
  write_plainly("pointers", Bytes(24));
  MPI_File file = open_file("pointers", MPI_MODE_RDWR | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
  EXPECT(asked(MPI_File_get_position, file) == 24 &&
         asked(MPI_File_get_position_shared, file) == 24);
  set_cyclic_view(file, 1);
  EXPECT(asked(MPI_File_get_position, file) == 0 && asked(MPI_File_get_position_shared, file) == 0);

  // Each call moves the pointer at once, and keeps the view that it began with.
  std::vector<int> values(6);
  std::vector<MPI_Request> requests(6);
  for (int index = 0; index < 6; ++index) {
    values[index] = index * size + rank;
    (index % 3 == 0 ? MPI_File_iwrite : MPI_File_iwrite_all)(file, &values[index], 1, MPI_INT,
                                                             &requests[index]);
  }
  EXPECT(asked(MPI_File_get_position, file) == 6);
  MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL);
  MPI_Waitall(6, requests.data(), MPI_STATUSES_IGNORE);
  MPI_File_sync(file);
  EXPECT(ints_in("pointers") == counting(6 * size));

  MPI_File_seek(file, -2, MPI_SEEK_END);
  MPI_File_seek(file, 1, MPI_SEEK_CUR);
  MPI_Status status{};
  MPI_File_read(file, values.data(), 6, MPI_INT, &status);
  EXPECT(count_in(status, MPI_INT) == 1 && values[0] == 6 * size - 1);

  MPI_Offset displacement = 0;
  MPI_Datatype etype = MPI_DATATYPE_NULL, filetype = MPI_DATATYPE_NULL;
  char representation[MPI_MAX_DATAREP_STRING];
  set_cyclic_view(file, 3);
  MPI_File_get_view(file, &displacement, &etype, &filetype, representation);
  int bytes = 0;
  MPI_Type_size(filetype, &bytes);
  MPI_Type_free(&filetype);
  EXPECT(displacement == 12 * rank && etype == MPI_INT && bytes == 12);
  EXPECT(std::string(representation) == "native");
  MPI_File_close(&file);
}

void shared_pointers() {
  MPI_File file = open_file("shared", kCreate);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  const int first = rank * 3;
  const std::vector<int> own{first, first + 1, first + 2};
  MPI_Request requests[2];
  MPI_File_iwrite_shared(file, &own[0], 1, MPI_INT, &requests[0]);
  MPI_File_iwrite_shared(file, &own[1], 1, MPI_INT, &requests[1]);
  MPI_File_write_shared(file, &own[2], 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  const std::vector<int> ordered(rank, 100 + rank);
  MPI_File_write_ordered(file, ordered.data(), rank, MPI_INT, MPI_STATUS_IGNORE);
  const int total = 3 * size + size * (size - 1) / 2;
  EXPECT(asked(MPI_File_get_position_shared, file) == total);
  MPI_File_sync(file);

  std::vector<int> found = ints_in("shared");
  EXPECT(std::ssize(found) == total && std::is_sorted(found.begin() + 3 * size, found.end()));
  found.resize(3 * size);
  EXPECT(std::ranges::find(found, own[0]) < std::ranges::find(found, own[1]));
  EXPECT(std::ranges::find(found, own[1]) < std::ranges::find(found, own[2]));
  std::ranges::sort(found);
  EXPECT(found == counting(3 * size));

  MPI_File_seek_shared(file, -total, MPI_SEEK_END);
  int value = 0;
  MPI_File_read_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_seek_shared(file, 2 * size, MPI_SEEK_CUR);
  std::vector<int> again(rank);
  MPI_File_read_ordered_begin(file, again.data(), rank, MPI_INT);
  MPI_File_read_ordered_end(file, again.data(), MPI_STATUS_IGNORE);
  EXPECT(again == ordered);
  MPI_File_close(&file);

  file = open_file("shared", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
  MPI_File_read_ordered(file, found.data(), 3, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  again.assign(rank, 0);
  MPI_File_read_ordered(file, again.data(), rank, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT(again == ordered);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  EXPECT_CLASS(MPI_File_read_at(file, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE),
               MPI_ERR_UNSUPPORTED_OPERATION);
  MPI_File_close(&file);
}

void sizes() {
  write_plainly("sizes", Bytes(100, 1));
  MPI_File file = open_file("sizes", MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE);
  MPI_File_preallocate(file, 0);
  MPI_File_preallocate(file, 50);
  EXPECT(asked(MPI_File_get_size, file) == 100);
  MPI_File_preallocate(file, 100'000);
  struct stat facts {};
  EXPECT(stat("sizes", &facts) == 0 && facts.st_size == 100'000 &&
         facts.st_blocks * 512 >= 100'000);
  MPI_File_set_size(file, 60);
  EXPECT(contents_of("sizes") == Bytes(60, 1));
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  EXPECT_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
  EXPECT_CLASS(MPI_File_set_size(file, -1), MPI_ERR_ARG);
  EXPECT(asked(MPI_File_get_size, file) == 60);
  MPI_File_close(&file);
}

void hints() {
  const std::string site = "# a comment\n  cb_buffer_size\t777 \nromio_cb_read disable\nlonely\n";
  write_plainly("site", Bytes(site.begin(), site.end()));
  setenv("ROMIO_HINTS", "site", 1);
  MPI_File file = open_file("hints", kCreate | MPI_MODE_DELETE_ON_CLOSE,
                            {{"romio_cb_read", "enable"},
                             {"cb_nodes", "9999"},
                             {"file_perm", "0600"},
                             {"cb_block_size", "lots"},
                             {"unknown", "1"}});
  EXPECT(hint_of(file, "cb_buffer_size") == "777" && hint_of(file, "romio_cb_read") == "enable");
  EXPECT(hint_of(file, "cb_nodes") == std::to_string(size) && hint_of(file, "unknown").empty());
  EXPECT(hint_of(file, "cb_block_size") == "1048576" && hint_of(file, "filename") == "hints");
  struct stat facts {};
  EXPECT(stat("hints", &facts) == 0 && (facts.st_mode & 0777) == 0600);

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "cb_buffer_size", std::to_string(1000 + rank).c_str());
  MPI_Info_set(info, "cb_config_list", "*:1");
  MPI_File_set_info(file, info);
  MPI_Info_free(&info);
  EXPECT(hint_of(file, "cb_buffer_size") == std::to_string(999 + size));
  EXPECT(hint_of(file, "cb_nodes") == "1");
  MPI_File_close(&file);
  if (rank == 0) unlink("site");
}

void bad_arguments() {
  MPI_File file = open_file("bad", MPI_MODE_CREATE | MPI_MODE_WRONLY);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  int value = rank;
  MPI_Status status{};
  EXPECT_CLASS(MPI_File_read(file, &value, 1, MPI_INT, &status), MPI_ERR_ACCESS);
  EXPECT_CLASS(MPI_File_write(file, &value, -1, MPI_INT, &status), MPI_ERR_COUNT);
  EXPECT_CLASS(MPI_File_write(MPI_FILE_NULL, &value, 1, MPI_INT, &status), MPI_ERR_FILE);
  EXPECT_CLASS(MPI_File_write_at(file, INT64_MAX, &value, 1, MPI_INT, &status), MPI_ERR_ARG);
  EXPECT_CLASS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
  EXPECT_CLASS(MPI_File_write_all_end(file, &value, &status), MPI_ERR_IO);
  EXPECT_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "morse", MPI_INFO_NULL),
               MPI_ERR_UNSUPPORTED_DATAREP);
  EXPECT_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
               MPI_ERR_ARG);
  EXPECT_CLASS(try_view(file, {1, 1}, {-1, 2}), MPI_ERR_IO);
  EXPECT_CLASS(try_view(file, {3, 1}, {0, 1}), MPI_ERR_IO);
  const int descending = try_view(file, {1, 2, 1}, {0, 5, rank == 1 ? 3 : 9});
  EXPECT(class_of(descending) == MPI_ERR_IO && says(descending, rank == 1 ? "decrease" : "rank 1"));

  // One rank's bad argument leaves the others' collective call whole.
  const int code =
      MPI_File_write_at_all(file, rank == 0 ? -1 : 4 * rank, &value, 1, MPI_INT, &status);
  EXPECT(class_of(code) == (rank == 0 ? MPI_ERR_ARG : MPI_SUCCESS));
  MPI_File_close(&file);
  EXPECT(ints_in("bad") == counting(size));

  file = open_file("bad", MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  EXPECT_CLASS(rank == 1 ? MPI_File_write_all(file, &value, 1, MPI_INT, &status)
                         : MPI_File_read_all(file, &value, 1, MPI_INT, &status),
               MPI_ERR_NOT_SAME);
  MPI_File_close(&file);
}

void odd_views() {
  MPI_File file = open_file("odd", kCreate);
  const std::vector<int> numbers = counting(100);
  MPI_File_write_all(file, numbers.data(), 100, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  EXPECT(ints_in("odd") == numbers);

  file = open_file("odd", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
  try_view(file, {3, 2}, {0, 1});
  std::vector<int> found(8);
  MPI_File_read_at_all(file, 1, found.data(), 8, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT(found == std::vector({1, 2, 1, 2, 3, 4, 5, 4}));
  MPI_File_close(&file);

  // A filetype of 2^31 blocks, and blocks that lie 16 MiB apart.
  MPI_Datatype two = every_other_int(2);
  MPI_Datatype endless = MPI_DATATYPE_NULL;
  constexpr MPI_Offset kGapBytes = 16 << 20;
  MPI_Type_create_hvector_c(MPI_Count{1} << 30, 1, kGapBytes * size, two, &endless);
  MPI_Type_commit(&endless);
  file = open_file("odd", kCreate | MPI_MODE_DELETE_ON_CLOSE);
  MPI_File_set_view(file, kGapBytes * rank, MPI_INT, endless, "native", MPI_INFO_NULL);
  MPI_File_write_at_all(file, 0, numbers.data(), 100, MPI_INT, MPI_STATUS_IGNORE);
  found.assign(102, 0);
  MPI_Status status{};
  MPI_File_read_at_all(file, 0, found.data(), 102, MPI_INT, &status);
  found.resize(count_in(status, MPI_INT));
  EXPECT(found == numbers);
  EXPECT(asked(MPI_File_get_size, file) == kGapBytes * (50 * size - 1) + 12);
  MPI_File_close(&file);
  MPI_Type_free(&endless);
  MPI_Type_free(&two);
}

// MPI_Finalize closes them.
void left_open() {
  open_file("deleted", kCreate | MPI_MODE_DELETE_ON_CLOSE);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_shared(open_file("kept", kCreate), "data", 4, MPI_CHAR, &request);
  MPI_Request_free(&request);
}
