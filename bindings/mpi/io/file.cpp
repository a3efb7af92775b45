#include "bindings/mpi/io/file.hpp"

#include <fmt/format.h>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/io/file_error.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {

File::File(Ref<Comm> own_comm, std::string given_name, std::string path, int mode)
    : comm(std::move(own_comm)),
      name(std::move(given_name)),
      amode(mode),
      placement(*comm),
      storage(std::move(path), *comm),
      shared_pointer(*comm),
      collective_turns([this] { return describe_operations(); }),
      two_phase(*comm, placement) {}

void File::check_allows(Direction direction) const {
  const bool reads = direction == Direction::read;
  if (!has_mode(reads ? MPI_MODE_WRONLY : MPI_MODE_RDONLY)) return;
  fail(reads ? MPI_ERR_ACCESS : MPI_ERR_READ_ONLY,
       fmt::format("{} was opened with {}; use MPI_MODE_RDWR", quote_path(name),
                   reads ? "MPI_MODE_WRONLY" : "MPI_MODE_RDONLY"));
}

void File::check_seekable() const {
  if (!has_mode(MPI_MODE_SEQUENTIAL)) return;
  fail(MPI_ERR_UNSUPPORTED_OPERATION,
       fmt::format("{} was opened with MPI_MODE_SEQUENTIAL, which allows only shared and ordered "
                   "reads and writes",
                   quote_path(name)));
}

std::shared_ptr<const Settings> File::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

void File::set(Settings changed) {
  std::shared_ptr<const Settings> replaced = std::make_shared<Settings>(std::move(changed));
  const std::lock_guard lock(mutex_);
  settings_.swap(replaced);
}

void File::await_operations() {
  Runtime& runtime = comm->native->runtime;
  runtime.with_engine([&] {
    wait_until(
        runtime.loop(), runtime.journal(), [this] { return operations == 0; },
        [this] { return describe_operations(); });
  });
}

Wait File::describe_operations() const {
  const Communicator& engine = comm->native->engine;
  if (!engine.is_idle()) return engine.describe_wait();
  return two_phase.describe_messages().value_or(storage.describe_wait());
}

MpiError File::own_error(const std::exception& error) {
  return as_mpi_error(error).for_handler_of(handle(), std::make_shared<Ref<File>>(*this));
}

File& file_of(MPI_File handle) {
  running_runtime();
  auto& file = object_of<File>(handle);
  if (!file.is_open) fail_handle(Kind::file);
  return file;
}

}  // namespace ringrun::detail::mpi::io
