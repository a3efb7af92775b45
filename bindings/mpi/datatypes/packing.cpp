// Packing by hand.
#include <fmt/format.h>

#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/external32.hpp"

namespace ringrun::detail::mpi {
namespace {

// The next `bytes` of a packed buffer.
std::byte* packed_at(const void* packed, MPI_Count capacity, MPI_Count position,
                     std::size_t bytes) {
  const std::size_t start = checked_count(position, "the position");
  if (start + bytes > checked_count(capacity, "the size of the packed buffer")) {
    fail(MPI_ERR_TRUNCATE,
         fmt::format("{} bytes at position {} do not fit a buffer of {}", bytes, start, capacity));
  }
  return displace(checked_address(packed, bytes), position);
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
  from.pack_into(packed_at(outbuf, outsize, position, from.bytes));
  position += from.bytes;
}

void api::Unpack(const void* inbuf, MPI_Count insize, MPI_Count& position, void* outbuf,
                 MPI_Count outcount, MPI_Datatype datatype, MPI_Comm /*comm*/) {
  const Buffer to = buffer_of(outbuf, outcount, datatype);
  unpack(packed_at(inbuf, insize, position, to.bytes), to.bytes, outbuf, *to.type);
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
  pack_external32(from, packed_at(outbuf, outsize, position, bytes));
  position += bytes;
}

void api::Unpack_external(const char* datarep, const void* inbuf, MPI_Count insize,
                          MPI_Count& position, void* outbuf, MPI_Count outcount,
                          MPI_Datatype datatype) {
  const Buffer to = buffer_of(outbuf, outcount, datatype);
  const MPI_Count bytes = external_bytes(datarep, outcount, *to.type);
  unpack_external32(packed_at(inbuf, insize, position, bytes), to);
  position += bytes;
}

}  // namespace ringrun::detail::mpi
