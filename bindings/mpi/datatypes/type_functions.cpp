// Building datatypes, asking about them, and packing by hand.
#include <fmt/format.h>

#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/staging.hpp"

namespace ringrun::detail::mpi {
namespace {

Part blocks_of(MPI_Datatype element, MPI_Count offset_bytes, MPI_Count length) {
  checked_count(length, "a block length");
  return {Ref(type_of(element)), offset_bytes, length};
}

MPI_Count in_bytes(MPI_Count elements, MPI_Datatype type) {
  return checked_product(elements, type_of(type).extent);
}

Ref<Datatype> strided(MPI_Count count, MPI_Count length, MPI_Count stride_bytes,
                      MPI_Datatype element) {
  Part part = blocks_of(element, 0, length);
  part.repeats = static_cast<MPI_Count>(checked_count(count));
  part.stride_bytes = stride_bytes;
  return compose({part});
}

template <typename PartAt>
Ref<Datatype> listed(MPI_Count count, PartAt part_at) {
  std::vector<Part> parts;
  parts.reserve(checked_count(count));
  for (MPI_Count index = 0; index < count; ++index) parts.push_back(part_at(index));
  return compose(std::move(parts));
}

Ref<Datatype> indexed(MPI_Count count, CountArray lengths, CountArray offsets, MPI_Count unit_bytes,
                      MPI_Datatype element) {
  return listed(count, [&](std::size_t index) {
    return blocks_of(element, checked_product(offsets[index], unit_bytes), lengths[index]);
  });
}

Ref<Datatype> indexed_evenly(MPI_Count count, MPI_Count length, CountArray offsets,
                             MPI_Count unit_bytes, MPI_Datatype element) {
  return listed(count, [&](std::size_t index) {
    return blocks_of(element, checked_product(offsets[index], unit_bytes), length);
  });
}

Ref<Datatype> structure(MPI_Count count, CountArray lengths, CountArray offsets,
                        const MPI_Datatype* types) {
  auto type = listed(count, [&](std::size_t index) {
    return blocks_of((&required(types, "the array of types"))[index], offsets[index],
                     lengths[index]);
  });
  pad_to_alignment(*type);
  return type;
}

Ref<Datatype> with_bounds(MPI_Datatype element, MPI_Count lower_bound, MPI_Count extent) {
  auto type = compose({blocks_of(element, 0, 1)});
  set_bounds(*type, lower_bound, extent);
  return type;
}

Ref<Datatype> subarray(int dimensions, CountArray sizes, CountArray subsizes, CountArray starts,
                       int order, MPI_Datatype element) {
  if (dimensions < 1) fail_value(MPI_ERR_DIMS, "ndims", dimensions, "must be positive");
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    fail_value(MPI_ERR_ARG, "the order", order, "must be MPI_ORDER_C or MPI_ORDER_FORTRAN");
  }
  Ref<Datatype> type(type_of(element));
  for (int step = 0; step < dimensions; ++step) {
    const int axis = order == MPI_ORDER_C ? dimensions - 1 - step : step;
    if (sizes[axis] < 1 || subsizes[axis] < 0 || starts[axis] < 0 ||
        starts[axis] > sizes[axis] - subsizes[axis]) {
      fail(MPI_ERR_ARG, fmt::format("the subarray leaves the array in dimension {}", axis));
    }
    const MPI_Count row_bytes = type->extent;
    type = compose({{type, checked_product(starts[axis], row_bytes), subsizes[axis]}});
    set_bounds(*type, 0, checked_product(sizes[axis], row_bytes));
  }
  return type;
}

// Claims the next `bytes` of a buffer for MPI_Pack or MPI_Unpack.
std::byte* claim_packed(const void* packed, MPI_Count capacity, MPI_Count& position,
                        std::size_t bytes) {
  const std::size_t start = checked_count(position, "the position");
  if (start + bytes > checked_count(capacity, "the size of the packed buffer")) {
    fail(MPI_ERR_TRUNCATE,
         fmt::format("{} bytes at position {} do not fit a buffer of {}", bytes, start, capacity));
  }
  position += static_cast<MPI_Count>(bytes);
  return displace(checked_address(packed, bytes), static_cast<MPI_Count>(start));
}

}  // namespace

void api::Type_contiguous(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype& newtype) {
  compose({blocks_of(oldtype, 0, count)}).publish(newtype);
}

void api::Type_vector(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                      MPI_Datatype oldtype, MPI_Datatype& newtype) {
  strided(count, blocklength, in_bytes(stride, oldtype), oldtype).publish(newtype);
}

void api::Type_create_hvector(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                              MPI_Datatype oldtype, MPI_Datatype& newtype) {
  strided(count, blocklength, stride, oldtype).publish(newtype);
}

void api::Type_indexed(MPI_Count count, CountArray lengths, CountArray displs, MPI_Datatype oldtype,
                       MPI_Datatype& newtype) {
  indexed(count, lengths, displs, in_bytes(1, oldtype), oldtype).publish(newtype);
}

void api::Type_create_hindexed(MPI_Count count, CountArray lengths, CountArray displs,
                               MPI_Datatype oldtype, MPI_Datatype& newtype) {
  indexed(count, lengths, displs, 1, oldtype).publish(newtype);
}

void api::Type_create_indexed_block(MPI_Count count, MPI_Count length, CountArray displs,
                                    MPI_Datatype oldtype, MPI_Datatype& newtype) {
  indexed_evenly(count, length, displs, in_bytes(1, oldtype), oldtype).publish(newtype);
}

void api::Type_create_hindexed_block(MPI_Count count, MPI_Count length, CountArray displs,
                                     MPI_Datatype oldtype, MPI_Datatype& newtype) {
  indexed_evenly(count, length, displs, 1, oldtype).publish(newtype);
}

void api::Type_create_subarray(int ndims, CountArray sizes, CountArray subsizes, CountArray starts,
                               int order, MPI_Datatype oldtype, MPI_Datatype& newtype) {
  subarray(ndims, sizes, subsizes, starts, order, oldtype).publish(newtype);
}

void api::Type_create_struct(MPI_Count count, CountArray lengths, CountArray displs,
                             const MPI_Datatype* types, MPI_Datatype& newtype) {
  structure(count, lengths, displs, types).publish(newtype);
}

void api::Type_create_resized(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
                              MPI_Datatype& newtype) {
  with_bounds(oldtype, lb, extent).publish(newtype);
}

void api::Type_dup(MPI_Datatype oldtype, MPI_Datatype& newtype) {
  const auto copy = compose({blocks_of(oldtype, 0, 1)});
  copy->committed = type_of(oldtype).committed;
  copy.publish(newtype);
}

void api::Type_commit(MPI_Datatype& datatype) {
  Datatype& type = type_of(datatype);
  if (!type.committed) type.committed = true;  // other threads may be reading a committed one
}

void api::Type_free(MPI_Datatype& datatype) { free_handle<Datatype>(datatype, MPI_DATATYPE_NULL); }

void api::Type_size(MPI_Datatype datatype, MPI_Count& size) { size = type_of(datatype).size; }

void api::Type_get_extent(MPI_Datatype datatype, MPI_Count& lb, MPI_Count& extent) {
  lb = type_of(datatype).lower_bound;
  extent = type_of(datatype).extent;
}

void api::Type_get_true_extent(MPI_Datatype datatype, MPI_Count& lb, MPI_Count& extent) {
  lb = type_of(datatype).true_lower_bound;
  extent = type_of(datatype).true_extent;
}

void api::Type_set_name(MPI_Datatype datatype, const char* name) { type_of(datatype).name = name; }

void api::Type_get_name(MPI_Datatype datatype, char* name, int& resultlen) {
  const bool is_null = datatype == MPI_DATATYPE_NULL;
  resultlen =
      store_text(name, MPI_MAX_OBJECT_NAME, is_null ? "MPI_DATATYPE_NULL" : type_of(datatype).name);
}

void api::Get_address(const void* location, MPI_Aint& address) {
  address = reinterpret_cast<MPI_Aint>(location);
}

MPI_Aint api::Aint_add(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + disp);
}

MPI_Aint api::Aint_diff(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(addr1) - addr2);
}

void api::Pack_size(MPI_Count incount, MPI_Datatype datatype, MPI_Comm /*comm*/, MPI_Count& size) {
  size = static_cast<MPI_Count>(bytes_of(incount, type_of(datatype)));
}

void api::Pack(const void* inbuf, MPI_Count incount, MPI_Datatype datatype, void* outbuf,
               MPI_Count outsize, MPI_Count& position, MPI_Comm /*comm*/) {
  const Buffer from = buffer_of(inbuf, incount, datatype);
  from.pack_into(claim_packed(outbuf, outsize, position, from.bytes));
}

void api::Unpack(const void* inbuf, MPI_Count insize, MPI_Count& position, void* outbuf,
                 MPI_Count outcount, MPI_Datatype datatype, MPI_Comm /*comm*/) {
  const Buffer to = buffer_of(outbuf, outcount, datatype);
  unpack(claim_packed(inbuf, insize, position, to.bytes), to.bytes, outbuf, *to.type);
}

}  // namespace ringrun::detail::mpi
