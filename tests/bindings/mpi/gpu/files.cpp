#include <cstring>
#include <fstream>

#include "tests/bindings/mpi/gpu/arrays.hpp"

namespace {

const Shape* converted_shape = nullptr;

// The file has each int negated. Neither function could reach a GPU.
template <bool kReads>
int negate(void* buffer, MPI_Datatype /*type*/, int count, void* stored, MPI_Offset first,
           void* /*state*/) {
  for (int index = 0; index < count; ++index) {
    int& in_memory = static_cast<int*>(buffer)[converted_shape->places[first + index]];
    int& in_file = static_cast<int*>(stored)[index];
    (kReads ? in_memory : in_file) = -(kReads ? in_file : in_memory);
  }
  return MPI_SUCCESS;
}

int extent_in_file(MPI_Datatype /*type*/, MPI_Aint* extent, void* /*state*/) {
  *extent = sizeof(int);
  return MPI_SUCCESS;
}

int stored_form(const char* representation, int value) {
  if (std::strcmp(representation, "external32") == 0) return int(__builtin_bswap32(value));
  return std::strcmp(representation, "negated") == 0 ? -value : value;
}

// The ranks' ints alternate in the file, so the collective calls go through aggregators.
void check_file(const char* path, const Variant& variant, const char* representation) {
  const Shape shape(variant.form, variant.ints);
  converted_shape = &shape;
  MPI_Datatype every_rank = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, MPI_Aint(size * sizeof(int)), &every_rank);
  MPI_Type_commit(&every_rank);
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(world, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_File_set_size(file, 0);
  MPI_File_set_view(file, MPI_Offset(rank * sizeof(int)), MPI_INT, every_rank, representation,
                    MPI_INFO_NULL);
  Array data(variant.where, shape, series(rank));
  MPI_File_write_at_all(file, 0, data.data(), 1, shape.type, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(world);

  std::vector<int> stored(std::size_t(variant.ints) * size);
  std::ifstream(path).read(reinterpret_cast<char*>(stored.data()),
                           std::streamsize(stored.size() * sizeof(int)));
  bool is_right = true;
  for (int index = 0; index < variant.ints; index += 1 + index / 100) {
    is_right &= stored[index * size + rank] == stored_form(representation, series(rank)(index));
  }
  EXPECT(is_right);

  data.fill(constant(0));
  MPI_File_read_at_all(file, 0, data.data(), 1, shape.type, MPI_STATUS_IGNORE);
  EXPECT(data.holds(series(rank)));

  // Alone, and past the end of the file.
  data.fill(constant(0));
  const int skipped = variant.ints / 3;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iread_at(file, skipped, data.data(), 1, shape.type, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(data.holds([&](int index) {
    return index + skipped < variant.ints ? series(rank)(index + skipped) : 0;
  }));
  MPI_File_close(&file);
  MPI_Type_free(&every_rank);
}

}  // namespace

void check_gpu_files(const char* path) {
  MPI_Register_datarep("negated", negate<true>, negate<false>, extent_in_file, nullptr);
  for (const Variant& variant : variants()) check_file(path, variant, "native");
  for (const char* representation : {"external32", "negated"}) {
    check_file(path, {Where::gpu, Form::dense, 70'001}, representation);
    check_file(path, {Where::gpu, Form::ragged, 3'001}, representation);
  }
}
