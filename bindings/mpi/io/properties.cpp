// The calls on an open file that move no data: views, pointers, size, hints and consistency.
#include "bindings/mpi/io/agreement.hpp"
#include "bindings/mpi/io/api.hpp"
#include "bindings/mpi/io/range_lock.hpp"

namespace ringrun::detail::mpi {
namespace io {
namespace {

void agree_on_hints(File& file, MPI_Info info, Tuning& tuning, Agreement& agreement) {
  agreement.attempt([&] { apply_hints(hints_of(info), file.placement.shape, tuning); });
  agreement.take_greatest(tuning);
}

void check_displacement(const File& file, MPI_Offset displacement) {
  if (displacement == MPI_DISPLACEMENT_CURRENT && file.has_mode(MPI_MODE_SEQUENTIAL)) return;
  if (displacement < 0 || displacement >= kPastAllOffsets) {
    fail_value(MPI_ERR_ARG, "the displacement", displacement,
               "must be from 0 to 2^62, or with MPI_MODE_SEQUENTIAL be MPI_DISPLACEMENT_CURRENT");
  }
}

void check_whence(int whence) {
  if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END) {
    fail_value(MPI_ERR_ARG, "whence", whence, "must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END");
  }
}

MPI_Count position_from(const View& view, MPI_Count base_position, MPI_Offset etypes) {
  return view.position_after(checked_sum(base_position / view.etype_bytes(), etypes));
}

// Rank 0 acts, once all ranks' earlier accesses have ended and before any has made a later one.
void change_size(File& file, const char* step, MPI_Offset bytes,
                 void (Storage::*change)(MPI_Offset)) {
  file.await_operations();
  Agreement arguments(file, step);
  arguments.require_same("the size", bytes);
  arguments.attempt([&] {
    if (bytes < 0) fail_value(MPI_ERR_ARG, "the size", bytes, "must not be negative");
    file.check_allows(Direction::write);
  });
  arguments.reach();
  Agreement outcome(file, "resized");
  outcome.attempt_once([&] { (file.storage.*change)(bytes); });
  outcome.reach();
}

}  // namespace
}  // namespace io

void api::File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                        const char* datarep, MPI_Info info) {
  io::File& file = io::file_of(fh);
  const std::shared_ptr<const io::Settings> old = file.settings();
  io::Settings changed = *old;
  io::Agreement agreement(file, "set_view");
  agreement.attempt([&] {
    io::check_displacement(file, disp);
    changed.view = io::View(committed_type_of(etype), committed_type_of(filetype),
                            io::representation_named(datarep), !file.has_mode(MPI_MODE_RDONLY));
  });
  io::agree_on_hints(file, info, changed.tuning, agreement);
  agreement.reach();
  changed.view.displacement_bytes =
      disp == MPI_DISPLACEMENT_CURRENT
          ? old->view.offset_at(file.shared_pointer.position_at(agreement.counter()))
          : disp;
  file.set(std::move(changed));
  file.position = 0;
  file.shared_pointer.move_to(0, agreement.counter());
}

void api::File_get_view(MPI_File fh, MPI_Offset& disp, MPI_Datatype& etype, MPI_Datatype& filetype,
                        char* datarep) {
  const std::shared_ptr<const io::Settings> settings = io::file_of(fh).settings();
  store_text(datarep, MPI_MAX_DATAREP_STRING, settings->view.representation().name);
  disp = settings->view.displacement_bytes;
  etype = publish_type(settings->view.etype());
  filetype = publish_type(settings->view.filetype());
}

void api::File_get_type_extent(MPI_File fh, MPI_Datatype datatype, MPI_Count& extent) {
  extent = io::file_of(fh).settings()->view.representation().layout_of(type_of(datatype))->extent;
}

void api::File_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset& disp) {
  const std::shared_ptr<const io::Settings> settings = io::file_of(fh).settings();
  disp = settings->view.offset_at(settings->view.position_after(offset));
}

void api::File_seek(MPI_File fh, MPI_Offset offset, int whence) {
  io::File& file = io::file_of(fh);
  file.check_seekable();
  io::check_whence(whence);
  const std::shared_ptr<const io::Settings> settings = file.settings();
  MPI_Count base = whence == MPI_SEEK_CUR ? file.position.load() : 0;
  if (whence == MPI_SEEK_END) base = settings->view.end_position(file.storage.size_bytes());
  file.position = io::position_from(settings->view, base, offset);
}

void api::File_get_position(MPI_File fh, MPI_Offset& offset) {
  const io::File& file = io::file_of(fh);
  file.check_seekable();
  offset = file.position / file.settings()->view.etype_bytes();
}

void api::File_seek_shared(MPI_File fh, MPI_Offset offset, int whence) {
  io::File& file = io::file_of(fh);
  const std::shared_ptr<const io::Settings> settings = file.settings();
  io::Agreement arguments(file, "seek_shared");
  arguments.require_same("the offset", offset);
  arguments.require_same("whence", whence);
  arguments.attempt([&] {
    file.check_seekable();
    io::check_whence(whence);
  });
  arguments.reach();
  std::int64_t base =
      whence == MPI_SEEK_CUR ? file.shared_pointer.position_at(arguments.counter()) : 0;
  if (whence == MPI_SEEK_END) {
    io::Agreement end(file, "seek_end");
    end.attempt_once([&] { base = settings->view.end_position(file.storage.size_bytes()); });
    end.take_greatest(base);
    end.reach();
  }
  file.shared_pointer.move_to(io::position_from(settings->view, base, offset), arguments.counter());
}

void api::File_get_position_shared(MPI_File fh, MPI_Offset& offset) {
  io::File& file = io::file_of(fh);
  file.check_seekable();
  MPI_Count position = 0;
  run_task(file.shared_pointer.claim(0, position));
  offset = position / file.settings()->view.etype_bytes();
}

void api::File_get_size(MPI_File fh, MPI_Offset& size) {
  size = io::file_of(fh).storage.size_bytes();
}

void api::File_set_size(MPI_File fh, MPI_Offset size) {
  io::change_size(io::file_of(fh), "set_size", size, &io::Storage::resize);
}

void api::File_preallocate(MPI_File fh, MPI_Offset size) {
  io::change_size(io::file_of(fh), "preallocate", size, &io::Storage::preallocate);
}

// Any rank's data may be among an aggregator's writes, so every rank gets any rank's error.
void api::File_sync(MPI_File fh) {
  io::File& file = io::file_of(fh);
  file.await_operations();
  io::Agreement agreement(file, "sync");
  agreement.attempt([&] { file.storage.sync(); });
  agreement.reach();
}

void api::File_set_atomicity(MPI_File fh, int flag) {
  io::File& file = io::file_of(fh);
  io::Settings changed = *file.settings();
  changed.is_atomic = flag != 0;
  file.await_operations();
  io::Agreement agreement(file, "set_atomicity");
  agreement.require_same("the flag", changed.is_atomic ? 1 : 0);
  if (changed.is_atomic) agreement.attempt([&] { io::RangeLock::check_support(file.storage); });
  agreement.reach();
  file.set(std::move(changed));
}

void api::File_get_atomicity(MPI_File fh, int& flag) {
  flag = io::file_of(fh).settings()->is_atomic ? 1 : 0;
}

void api::File_set_info(MPI_File fh, MPI_Info info) {
  io::File& file = io::file_of(fh);
  io::Settings changed = *file.settings();
  io::Agreement agreement(file, "set_info");
  io::agree_on_hints(file, info, changed.tuning, agreement);
  agreement.reach();
  file.set(std::move(changed));
}

void api::File_get_info(MPI_File fh, MPI_Info& info_used) {
  const io::File& file = io::file_of(fh);
  Hints hints = io::hints_in_use(file.settings()->tuning);
  if (file.name.size() < MPI_MAX_INFO_VAL) hints.set("filename", file.name);
  hints.set(kMemoryKindsKey, memory_kinds_of(file.comm->session));
  if (!file.asserted_memory_kinds.empty()) {
    hints.set(io::kAssertedMemoryKindsKey, file.asserted_memory_kinds);
  }
  publish_info(std::move(hints), info_used);
}

void api::File_get_amode(MPI_File fh, int& amode) { amode = io::file_of(fh).amode; }

void api::File_get_group(MPI_File fh, MPI_Group& group) {
  const Comm& comm = *io::file_of(fh).comm;
  publish_group(members_of(comm), comm.session, group);
}

}  // namespace ringrun::detail::mpi
