// Versions, the ABI's properties, and clocks.
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>
#include <ctime>

#include "bindings/mpi/core/info.hpp"
#include "bindings/mpi/environment/api.hpp"
#include "gpu/driver.hpp"

namespace ringrun::detail::mpi {
namespace {

double seconds_of(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

[[noreturn]] void refuse_fortran_properties() {
  fail(MPI_ERR_ABI, "the library has Fortran's sizes and truth values built in");
}

}  // namespace

void api::Get_version(int& version, int& subversion) {
  version = MPI_VERSION;
  subversion = MPI_SUBVERSION;
}

void api::Get_library_version(char* version, int& resultlen) {
  resultlen = store_text(version, MPI_MAX_LIBRARY_VERSION_STRING, "ringrun " RINGRUN_VERSION_TEXT);
}

void api::Get_processor_name(char* name, int& resultlen) {
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  if (gethostname(host.data(), host.size() - 1) != 0) {
    fail(MPI_ERR_OTHER, "cannot read this host's name");
  }
  resultlen = store_text(name, host.size(), host.data());
}

void api::Abi_get_version(int& abi_major, int& abi_minor) {
  abi_major = MPI_ABI_VERSION;
  abi_minor = MPI_ABI_SUBVERSION;
}

void api::Abi_get_info(MPI_Info& info) {
  Hints hints;
  hints.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  hints.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  hints.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  publish_info(std::move(hints), info);
}

void api::Abi_get_fortran_info(MPI_Info& info) {
  Hints hints;
  for (const char* key : {"mpi_logical_size", "mpi_integer_size", "mpi_real_size"})
    hints.set(key, "4");
  hints.set("mpi_double_precision_size", "8");
  for (const std::string type :
       {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2",
        "integer4", "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4",
        "complex8", "complex16", "complex32", "double_complex"}) {
    hints.set("mpi_" + type + "_supported", "true");
  }
  publish_info(std::move(hints), info);
}

void api::Abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false,
                                   int& is_set) {
  if (logical_size > 16 || !std::has_single_bit(static_cast<unsigned>(logical_size))) {
    fail_value(MPI_ERR_ARG, "the size", logical_size, "must be 1, 2, 4, 8 or 16");
  }
  static_assert(std::endian::native == std::endian::little);
  constexpr std::array<char, 16> kTrue{1};
  std::memcpy(required_array(static_cast<char*>(logical_true), 1, "the argument logical_true"),
              kTrue.data(), logical_size);
  std::memset(required_array(static_cast<char*>(logical_false), 1, "the argument logical_false"), 0,
              logical_size);
  is_set = 1;
}

void api::Abi_set_fortran_info(MPI_Info /*info*/) { refuse_fortran_properties(); }

void api::Abi_set_fortran_booleans(int /*size*/, void* /*logical_true*/, void* /*logical_false*/) {
  refuse_fortran_properties();
}

double api::Wtime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return seconds_of(now);
}

int api::Query_cuda_support() { return gpu::can_load_driver() ? 1 : 0; }

double api::Wtick() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return seconds_of(resolution);
}

// The standard has this do nothing: it is there for a profiler to replace.
int api::Pcontrol(int /*level*/) { return MPI_SUCCESS; }

}  // namespace ringrun::detail::mpi
