// Packing by hand.
#include <fmt/format.h>

#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "bindings/mpi/datatypes/external32.hpp"

namespace ringrun::detail::mpi {
namespace {

// The next `bytes` of a packed buffer.
Buffer packed_at(const void* packed, MPI_Count capacity, MPI_Count position, std::size_t bytes) {
  const std::size_t start = checked_count(position, "the position");
  if (start + bytes > checked_count(capacity, "the size of the packed buffer")) {
    fail(MPI_ERR_TRUNCATE,
         fmt::format("{} bytes at position {} do not fit a buffer of {}", bytes, start, capacity));
  }
  return raw_bytes(displace(checked_address(packed, bytes), position), bytes);
}

MPI_Count external_bytes(std::string_view datarep, MPI_Count count, const Datatype& type) {
  if (datarep != "external32") {
    fail(MPI_ERR_UNSUPPORTED_DATAREP,
         fmt::format(R"(the representation is "{}", but must be "external32")", datarep));
  }
  return checked_product(checked_count(count), external32_size(type));
}

}  // namespace

void api::Pack_size(MPI_Count incount, MPI_Datatype datatype, MPI_Comm /*comm*/, MPI_Count& size) {
  size = static_cast<MPI_Count>(bytes_of(incount, type_of(datatype)));
}

void api::Pack(const void* inbuf, MPI_Count incount, MPI_Datatype datatype, void* outbuf,
               MPI_Count outsize, MPI_Count& position, MPI_Comm /*comm*/) {
  const Buffer from = buffer_of(inbuf, incount, datatype);
  copy_typed(from, packed_at(outbuf, outsize, position, from.bytes));
  position += from.bytes;
}

void api::Unpack(const void* inbuf, MPI_Count insize, MPI_Count& position, void* outbuf,
                 MPI_Count outcount, MPI_Datatype datatype, MPI_Comm /*comm*/) {
  const Buffer to = buffer_of(outbuf, outcount, datatype);
  copy_typed(packed_at(inbuf, insize, position, to.bytes), to);
  position += to.bytes;
}

void api::Pack_external_size(const char* datarep, MPI_Count incount, MPI_Datatype datatype,
                             MPI_Count& size) {
  size = external_bytes(datarep, incount, type_of(datatype));
}

void api::Pack_external(const char* datarep, const void* inbuf, MPI_Count incount,
                        MPI_Datatype datatype, void* outbuf, MPI_Count outsize,
                        MPI_Count& position) {
  const Buffer from = buffer_of(inbuf, incount, datatype);
  const MPI_Count bytes = external_bytes(datarep, incount, *from.type);
  const Buffer to = packed_at(outbuf, outsize, position, bytes);
  PackStaging staging;
  pack_external32(from, to.is_on_gpu() ? staging.staged_output(to) : to.first_byte());
  staging.deliver();
  position += bytes;
}

void api::Unpack_external(const char* datarep, const void* inbuf, MPI_Count insize,
                          MPI_Count& position, void* outbuf, MPI_Count outcount,
                          MPI_Datatype datatype) {
  const Buffer to = buffer_of(outbuf, outcount, datatype);
  const MPI_Count bytes = external_bytes(datarep, outcount, *to.type);
  const Buffer from = packed_at(inbuf, insize, position, bytes);
  PackStaging staging;
  unpack_external32(from.is_on_gpu() ? staging.packed_copy(from) : from.first_byte(), to);
  position += bytes;
}

}  // namespace ringrun::detail::mpi
