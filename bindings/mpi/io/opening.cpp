// Opening, closing and deleting files.
#include <fcntl.h>
#include <fmt/format.h>
#include <strings.h>

#include <bit>
#include <climits>
#include <map>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/io/agreement.hpp"
#include "bindings/mpi/io/api.hpp"
#include "bindings/mpi/io/data_calls.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace io {
namespace {

bool has_prefix(const char* name, std::string_view prefix) {
  return ::strncasecmp(name, prefix.data(), prefix.size()) == 0;
}

// ROMIO picks a driver by such a prefix. Any other colon is part of the path.
const char* path_in(const char* name) {
  for (const std::string_view prefix :
       {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:", "beegfs:", "pvfs2:", "daos:"}) {
    if (has_prefix(name, prefix)) return name + prefix.size();
  }
  return name;
}

std::string absolute_path(const std::string& path) {
  std::array<char, PATH_MAX> folder{};
  if (path.starts_with('/') || ::getcwd(folder.data(), folder.size()) == nullptr) return path;
  return fmt::format("{}/{}", folder.data(), path);
}

void check_amode(const File& file) {
  constexpr unsigned kAccessModes = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
  constexpr unsigned kAllModes = kAccessModes | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_APPEND |
                                 MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN |
                                 MPI_MODE_SEQUENTIAL;
  const auto refuse_if = [&file](bool is_wrong, const char* rule) {
    if (!is_wrong) return;
    fail(MPI_ERR_AMODE,
         fmt::format("the amode for {} is {}, but {}", quote_path(file.name), file.amode, rule));
  };
  refuse_if((file.amode & ~kAllModes) != 0, "may hold only the MPI_MODE_ flags of files");
  refuse_if(!std::has_single_bit(file.amode & kAccessModes),
            "must hold exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR");
  refuse_if(file.has_mode(MPI_MODE_RDONLY) && file.has_mode(MPI_MODE_CREATE | MPI_MODE_EXCL),
            "MPI_MODE_RDONLY does not go with MPI_MODE_CREATE or MPI_MODE_EXCL");
  refuse_if(file.has_mode(MPI_MODE_RDWR) && file.has_mode(MPI_MODE_SEQUENTIAL),
            "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
}

// Rank 0 goes first, and alone may create the file.
void open_storage(File& file, const Hints& hints) {
  Storage& storage = file.storage;
  const bool is_first = file.comm->rank == 0;
  const int flags = file.has_mode(MPI_MODE_RDONLY) ? O_RDONLY
                    : file.has_mode(MPI_MODE_RDWR) ? O_RDWR
                                                   : O_WRONLY;
  const int creation =
      !file.has_mode(MPI_MODE_CREATE) ? 0 : O_CREAT | (file.has_mode(MPI_MODE_EXCL) ? O_EXCL : 0);
  const mode_t permissions = permissions_in(hints);
  int error_number = storage.try_open(flags | (is_first ? creation : 0), permissions);
  if (error_number == ENOENT && !is_first && creation != 0) {
    // An NFS client may remember that the name was absent. An exclusive creation asks the server.
    error_number = storage.try_open(flags | O_CREAT | O_EXCL, permissions);
    if (error_number == EEXIST) {
      error_number = storage.try_open(flags | O_CREAT, permissions);
    } else if (error_number == 0) {
      ::unlink(storage.path().c_str());
      error_number = ENOENT;
    }
  }
  if (error_number == ENOENT && !is_first) {
    fail(MPI_ERR_NO_SUCH_FILE,
         fmt::format("{} does not exist, though it does on the group's first rank; all ranks must "
                     "name one file, on a file system that their hosts share",
                     quote_path(storage.path())));
  }
  if (error_number != 0) throw FileError("open", storage.path(), error_number);
}

void open_file(File& file, MPI_Info info) {
  Hints hints;
  Agreement arguments(file, "open");
  arguments.require_same("the amode", file.amode);
  arguments.attempt([&] {
    check_amode(file);
    hints = with_site_hints(hints_of(info));
  });
  arguments.reach();

  std::int64_t first_position = 0;
  std::int64_t block_bytes = 0;
  Agreement creation(file, "create");
  creation.attempt_once([&] {
    open_storage(file, hints);
    block_bytes = file.storage.preferred_block_bytes();
    if (file.has_mode(MPI_MODE_APPEND)) first_position = file.storage.size_bytes();
    if (file.has_mode(MPI_MODE_DELETE_ON_CLOSE))
      file.path_to_delete = absolute_path(file.storage.path());
  });
  creation.take_greatest(first_position);
  creation.take_greatest(block_bytes);
  creation.reach();

  Tuning tuning = default_tuning(file.placement.shape, block_bytes);
  apply_hints(hints, file.placement.shape, tuning);
  std::int64_t uses_nfs = has_prefix(file.name.c_str(), "nfs:") ? 1 : 0;
  Agreement opening(file, "opened");
  if (file.comm->rank != 0) opening.attempt([&] { open_storage(file, hints); });
  if (file.storage.file_system() == Storage::FileSystem::nfs && file.placement.shape.hosts > 1) {
    uses_nfs = 1;
  }
  opening.take_greatest(tuning);
  opening.take_greatest(uses_nfs);
  opening.reach();

  if (uses_nfs != 0) file.storage.lock_every_access();
  if (const std::string* kinds = hints.find(kAssertedMemoryKindsKey)) {
    file.asserted_memory_kinds = *kinds;
  }
  file.set({.tuning = tuning});
  file.position = first_position;
  file.shared_pointer.open(first_position);
  file.is_open = true;
}

// The file ends up closed on all ranks, whatever fails.
std::optional<MpiError> close_file(File& file) {
  Agreement closing(file, "close");
  if (file.split_request) closing.attempt([&] { end_split(file, file.split_direction, nullptr); });
  file.await_operations();
  file.is_open = false;
  file.disk_thread.stop();
  const bool is_deleted = file.has_mode(MPI_MODE_DELETE_ON_CLOSE);
  if (!is_deleted && file.settings()->tuning.sync_on_close == kEnabled) {
    closing.attempt([&] { file.storage.sync(); });
  }
  closing.attempt([&] { file.storage.close(); });
  std::optional<MpiError> failure;
  keep_failure(failure, [&] { closing.reach(); });
  file.shared_pointer.close();
  if (!is_deleted) return failure;

  Agreement deletion(file, "delete");
  deletion.attempt_once([&] {
    // Each of several groups may have opened it so.
    if (::unlink(file.path_to_delete.c_str()) != 0 && errno != ENOENT) {
      throw FileError("delete", file.path_to_delete, errno);
    }
  });
  keep_failure(failure, [&] { deletion.reach(); });
  return failure;
}

// The files that are open, by their contexts, which all ranks order alike. It owns them.
struct OpenFiles {
  std::mutex mutex;
  std::map<std::uint64_t, Ref<File>> by_context;
  bool has_finalize_hook = false;
};
OpenFiles& open_files = *new OpenFiles;

std::uint64_t context_of(const File& file) { return file.comm->native->engine.group().context; }

// Many programs leave a file open, and still want its data.
void close_open_files() {
  open_files.has_finalize_hook = false;
  for (const auto& [context, file] : std::exchange(open_files.by_context, {})) {
    if (const std::optional<MpiError> failure = close_file(*file)) {
      raise_error(CallName::current(), file->handle(), *failure);
    }
  }
}

}  // namespace
}  // namespace io

void api::File_open(MPI_Comm comm, const char* filename, int amode, MPI_Info info, MPI_File& fh) {
  fh = MPI_FILE_NULL;
  const auto file = Ref<io::File>::create(private_duplicate(intracomm_of(comm)), filename,
                                          io::path_in(filename), amode);
  io::open_file(*file, info);
  file->error_handler.set(default_file_error_handler());
  const std::lock_guard lock(io::open_files.mutex);
  if (!std::exchange(io::open_files.has_finalize_hook, true)) at_finalize(io::close_open_files);
  io::open_files.by_context.emplace(io::context_of(*file), file);
  fh = file->handle();
}

void api::File_close(MPI_File& fh) {
  const Ref<io::File> file(io::file_of(fh));
  refuse_in_operator();
  {
    const std::lock_guard lock(io::open_files.mutex);
    io::open_files.by_context.erase(io::context_of(*file));
  }
  fh = MPI_FILE_NULL;
  std::optional<MpiError> failure;
  io::keep_failure(failure, [&] { failure = io::close_file(*file); });
  if (failure) throw file->own_error(*failure);
}

void api::File_delete(const char* filename, MPI_Info info) {
  hints_of(info);
  if (::unlink(io::path_in(filename)) != 0) throw io::FileError("delete", filename, errno);
}

}  // namespace ringrun::detail::mpi
