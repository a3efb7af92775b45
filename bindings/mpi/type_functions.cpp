// Building datatypes, asking about them, and packing by hand.
#include <fmt/format.h>

#include "bindings/mpi/staging.hpp"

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
template <typename Count>
std::byte* claim_packed(const void* packed, Count capacity, Count* position, std::size_t bytes) {
  const std::size_t start = checked_count(required(position), "the position");
  if (start + bytes > checked_count(capacity, "the size of the packed buffer")) {
    fail(MPI_ERR_TRUNCATE,
         fmt::format("{} bytes at position {} do not fit a buffer of {}", bytes, start, capacity));
  }
  *position += static_cast<Count>(bytes);
  return displace(checked_address(packed, bytes), static_cast<MPI_Count>(start));
}

}  // namespace

// `type` is the new type. The last parameter, `newtype`, is added here.
#define TYPE_CONSTRUCTOR(name, parameters, type)                                                  \
  RINGRUN_MPI_COUNTED(name, (RINGRUN_MPI_LIST parameters, MPI_Datatype * newtype), MPI_COMM_NULL, \
                      (type).publish(newtype))

TYPE_CONSTRUCTOR(Type_contiguous, (Count count, MPI_Datatype oldtype),
                 compose({blocks_of(oldtype, 0, count)}))

TYPE_CONSTRUCTOR(Type_vector, (Count count, Count blocklength, Count stride, MPI_Datatype oldtype),
                 strided(count, blocklength, in_bytes(stride, oldtype), oldtype))

TYPE_CONSTRUCTOR(Type_create_hvector,
                 (Count count, Count blocklength, Address stride, MPI_Datatype oldtype),
                 strided(count, blocklength, stride, oldtype))

TYPE_CONSTRUCTOR(Type_indexed,
                 (Count count, const Count blocklengths[], const Count displs[],
                  MPI_Datatype oldtype),
                 indexed(count, blocklengths, displs, in_bytes(1, oldtype), oldtype))

TYPE_CONSTRUCTOR(Type_create_hindexed,
                 (Count count, const Count blocklengths[], const Address displs[],
                  MPI_Datatype oldtype),
                 indexed(count, blocklengths, displs, 1, oldtype))

TYPE_CONSTRUCTOR(Type_create_indexed_block,
                 (Count count, Count blocklength, const Count displs[], MPI_Datatype oldtype),
                 indexed_evenly(count, blocklength, displs, in_bytes(1, oldtype), oldtype))

TYPE_CONSTRUCTOR(Type_create_hindexed_block,
                 (Count count, Count blocklength, const Address displs[], MPI_Datatype oldtype),
                 indexed_evenly(count, blocklength, displs, 1, oldtype))

TYPE_CONSTRUCTOR(Type_create_struct,
                 (Count count, const Count blocklengths[], const Address displs[],
                  const MPI_Datatype types[]),
                 structure(count, blocklengths, displs, types))

TYPE_CONSTRUCTOR(Type_create_subarray,
                 (int ndims, const Count sizes[], const Count subsizes[], const Count starts[],
                  int order, MPI_Datatype oldtype),
                 subarray(ndims, sizes, subsizes, starts, order, oldtype))

TYPE_CONSTRUCTOR(Type_create_resized, (MPI_Datatype oldtype, Address lb, Address extent),
                 with_bounds(oldtype, lb, extent))

RINGRUN_MPI(Type_dup)(MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guard(__func__, [&] {
    const auto copy = compose({blocks_of(oldtype, 0, 1)});
    copy->committed = type_of(oldtype).committed;
    copy.publish(newtype);
  });
}

RINGRUN_MPI(Type_commit)(MPI_Datatype* datatype) {
  return guard(__func__, [&] {
    Datatype& type = type_of(required(datatype));
    if (!type.committed) type.committed = true;  // other threads may be reading a committed one
  });
}

RINGRUN_MPI(Type_free)(MPI_Datatype* datatype) {
  return guard(__func__, [&] { free_handle<Datatype>(datatype, MPI_DATATYPE_NULL); });
}

RINGRUN_MPI_COUNTED(Type_size, (MPI_Datatype datatype, Count* size), MPI_COMM_NULL,
                    store_count(size, type_of(datatype).size))

RINGRUN_MPI_COUNTED(Type_get_extent, (MPI_Datatype datatype, Address* lb, Address* extent),
                    MPI_COMM_NULL, store_count(lb, type_of(datatype).lower_bound),
                    store_count(extent, type_of(datatype).extent))

RINGRUN_MPI_COUNTED(Type_get_true_extent, (MPI_Datatype datatype, Address* lb, Address* extent),
                    MPI_COMM_NULL, store_count(lb, type_of(datatype).true_lower_bound),
                    store_count(extent, type_of(datatype).true_extent))

RINGRUN_MPI(Type_set_name)(MPI_Datatype datatype, const char* name) {
  return guard(__func__, [&] { type_of(datatype).name = &required(name, "the name"); });
}

RINGRUN_MPI(Type_get_name)(MPI_Datatype datatype, char* name, int* resultlen) {
  return guard(__func__, [&] {
    const bool is_null = datatype == MPI_DATATYPE_NULL;
    required(resultlen) = store_text(name, MPI_MAX_OBJECT_NAME,
                                     is_null ? "MPI_DATATYPE_NULL" : type_of(datatype).name);
  });
}

RINGRUN_MPI(Get_address)(const void* location, MPI_Aint* address) {
  return guard(__func__, [&] { required(address) = reinterpret_cast<MPI_Aint>(location); });
}

RINGRUN_MPI_RETURNING(MPI_Aint, Aint_add)(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + disp);
}

RINGRUN_MPI_RETURNING(MPI_Aint, Aint_diff)(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(addr1) - addr2);
}

RINGRUN_MPI_COUNTED(Pack_size, (Count incount, MPI_Datatype datatype, MPI_Comm comm, Count* size),
                    comm, store_count(size, bytes_of(incount, type_of(datatype))))

RINGRUN_MPI_COUNTED(Pack,
                    (const void* inbuf, Count incount, MPI_Datatype datatype, void* outbuf,
                     Count outsize, Count* position, MPI_Comm comm),
                    comm, {
                      const Buffer from = buffer_of(inbuf, incount, datatype);
                      from.pack_into(claim_packed(outbuf, outsize, position, from.bytes));
                    })

RINGRUN_MPI_COUNTED(Unpack,
                    (const void* inbuf, Count insize, Count* position, void* outbuf, Count outcount,
                     MPI_Datatype datatype, MPI_Comm comm),
                    comm, {
                      const Buffer to = buffer_of(outbuf, outcount, datatype);
                      unpack(claim_packed(inbuf, insize, position, to.bytes), to.bytes, outbuf,
                             *to.type);
                    })

}  // namespace ringrun::detail::mpi
