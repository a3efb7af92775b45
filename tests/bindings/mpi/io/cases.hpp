// The cases of mpi_files, and what they share. They run in an empty folder, and check files with
// POSIX calls.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tests/bindings/mpi/expect.hpp"

#define EXPECT_CLASS(call, error_class) EXPECT(class_of(call) == (error_class))

using Bytes = std::vector<unsigned char>;
using HintList = std::vector<std::pair<std::string, std::string>>;

inline constexpr int kCreate = MPI_MODE_CREATE | MPI_MODE_RDWR;
inline int argument = 0;  // the number after the case's name

// On all ranks. Its errors are fatal, unless the case changes that.
MPI_File open_file(const char* name, int amode, const HintList& hints = {});
// The ranks take turns, by blocks of `block_ints`.
void set_cyclic_view(MPI_File file, int block_ints);
std::string hint_of(MPI_File file, const char* key);
bool says(int code, const std::string& words);

Bytes contents_of(const char* path);
std::vector<int> ints_in(const char* path);
void write_plainly(const char* path, const Bytes& contents);
bool exists(const std::string& path);

// The system call of this name fails with ENOSPC, or never returns, on this rank.
inline std::string failing_call;
inline std::string hanging_call;

// It stores an int as 6 bytes: 'i', the int with its lowest byte first, and '.'.
void register_wide_ints();

void random_views();

void modes();
void pointers();
void shared_pointers();
void sizes();
void hints();
void bad_arguments();
void odd_views();
void left_open();

void external32();
void registered();

void busy_keeper();
void atomic_mode();
void other_writers();
void background();
void threads();

void full_disk();
void size_limit();
void late_errors();
void unshared_folder();

void late_rank();
void stuck_lock_holder();
void stuck_sync();
void skipped_sync();
