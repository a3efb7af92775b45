// random_program SEED STEPS PREFIX: a legal MPI program, drawn from the seed. Rank r writes all it
// observes to PREFIX.r, which must come out the same on every implementation.
#include <array>
#include <cinttypes>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "random_data.hpp"

namespace {

// Calls the blocking or the non-blocking form of a collective.
#define EITHER(blocking, immediate, ...)          \
  if (shared.one_in(2)) {                         \
    MPI_##blocking(__VA_ARGS__, comm);            \
  } else {                                        \
    MPI_Request request;                          \
    MPI_##immediate(__VA_ARGS__, comm, &request); \
    MPI_Wait(&request, MPI_STATUS_IGNORE);        \
  }

template <typename Value>
struct Located {
  Value value;
  int index;
};

// Composes the maps x -> a x + b: associative, and not commutative. Elements are {a, gap, b}.
void compose_maps(void* left, void* right, int* count, MPI_Datatype* /*type*/) {
  const auto* first = static_cast<const unsigned*>(left);
  auto* second = static_cast<unsigned*>(right);
  for (int index = 0; index < *count; ++index, first += 3, second += 3) {
    second[2] += second[0] * first[2];
    second[0] *= first[0];
  }
}

struct Step {
  Random shared;  // draws the same on every rank of the communicator
  Random own;
  MPI_Comm comm;
  std::FILE* log;
  Types types{own};
  int rank = 0;
  int size = 0;
  int root = 0;
  bool in_place = false;
  MPI_Datatype basic = MPI_BYTE;

  void run() {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    root = shared.below(size);
    in_place = shared.one_in(3);
    basic = shared.pick({MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE});
    (this->*shared.pick({&Step::move_evenly, &Step::move_evenly, &Step::move_unevenly,
                         &Step::exchange_unevenly, &Step::reduce, &Step::reduce, &Step::reduce,
                         &Step::pass_messages, &Step::pack}))();
  }

  int draw_count() { return shared.below(shared.pick({1, 3, 9, 9, 70, 70, 900, 20000})); }
  void note(const char* what, const Data& data) {
    std::fprintf(log, "%s %016" PRIx64 "\n", what, digest_of(data.bytes));
  }

  // Each rank describes the same elements in a way of its own.
  MPI_Datatype describe(int elements, int* count) {
    const int per_item = elements == 0 || own.one_in(2) ? 1 : own.divisor_of(elements);
    *count = elements / per_item;
    return types.with(per_item, basic);
  }

  void move_evenly() {
    const int elements = draw_count();
    int sent = 0;
    int received = 0;
    const MPI_Datatype send_type = describe(elements, &sent);
    const MPI_Datatype receive_type = describe(elements, &received);
    Data from(own, send_type, sent * size);
    Data to(own, receive_type, received * size);
    const void* source = in_place ? MPI_IN_PLACE : from.at();
    const bool at_root = rank == root;
    const int kind = shared.below(5);
    if (kind == 0) {
      EITHER(Bcast, Ibcast, to.at(), received, to.type, root)
    } else if (kind == 1) {
      EITHER(Allgather, Iallgather, source, sent, from.type, to.at(), received, to.type)
    } else if (kind == 2) {
      EITHER(Alltoall, Ialltoall, source, sent, from.type, to.at(), received, to.type)
    } else if (kind == 3) {
      EITHER(Gather, Igather, at_root ? source : from.at(), sent, from.type,
             at_root ? to.at() : nullptr, at_root ? received : -1,
             at_root ? to.type : MPI_DATATYPE_NULL, root)
    } else {
      EITHER(Scatter, Iscatter, at_root ? from.at() : nullptr, at_root ? sent : -1,
             at_root ? from.type : MPI_DATATYPE_NULL, at_root && in_place ? MPI_IN_PLACE : to.at(),
             received, to.type, root)
    }
    note(std::array{"bcast", "allgather", "alltoall", "gather", "scatter"}[kind], to);
    note("  input", from);
  }

  // Lays blocks out in a random order with gaps, and returns the room that they take.
  int place(const std::vector<int>& counts, std::vector<int>& offsets) {
    offsets.resize(size);
    int end = 0;
    for (const int block : own.permutation(size)) {
      offsets[block] = end + own.below(2);
      end = offsets[block] + counts[block];
    }
    return end;
  }

  void move_unevenly() {
    const int unit = 1 + shared.below(4);
    std::vector<int> counts(size);
    for (int& count : counts) count = draw_count() / unit;
    std::vector<int> offsets;
    const int room = place(counts, offsets);
    Data all(own, types.with(unit, basic), room);
    int own_count = 0;
    const MPI_Datatype own_type = describe(counts[rank] * unit, &own_count);
    Data mine(own, own_type, own_count);
    const bool at_root = rank == root;
    const int kind = shared.below(3);
    if (kind == 0 && size == 1) offsets[0] = 0;  // MPICH 4.0 ignores it on a single rank
    void* block = in_place && (at_root || kind == 0) ? MPI_IN_PLACE : mine.at();
    const int* root_counts = at_root ? counts.data() : nullptr;
    const int* root_offsets = at_root ? offsets.data() : nullptr;
    if (kind == 0) {
      EITHER(Allgatherv, Iallgatherv, block, own_count, mine.type, all.at(), counts.data(),
             offsets.data(), all.type)
    } else if (kind == 1) {
      EITHER(Gatherv, Igatherv, block, own_count, mine.type, all.at(), root_counts, root_offsets,
             all.type, root)
    } else {
      EITHER(Scatterv, Iscatterv, all.at(), root_counts, root_offsets, all.type, block, own_count,
             mine.type, root)
    }
    note(std::array{"allgatherv", "gatherv", "scatterv"}[kind], all);
    note("  own block", mine);
  }

  void exchange_unevenly() {
    const int unit = 1 + shared.below(4);
    std::vector<int> matrix(size * size);
    for (int& count : matrix) count = draw_count() / unit;
    std::vector<int> sent(size);
    std::vector<int> received(size);
    for (int peer = 0; peer < size; ++peer) {
      const int both_ways = matrix[std::min(rank, peer) * size + std::max(rank, peer)];
      sent[peer] = in_place ? both_ways : matrix[rank * size + peer];
      received[peer] = in_place ? both_ways : matrix[peer * size + rank];
    }
    std::vector<int> send_offsets;
    std::vector<int> receive_offsets;
    const int send_room = place(sent, send_offsets);
    const int receive_room = place(received, receive_offsets);
    Data from(own, types.with(unit, basic), send_room);
    Data to(own, types.with(unit, basic), receive_room);
    const void* source = in_place ? MPI_IN_PLACE : from.at();
    if (shared.one_in(2)) {
      EITHER(Alltoallv, Ialltoallv, source, sent.data(), send_offsets.data(), from.type, to.at(),
             received.data(), receive_offsets.data(), to.type)
      return note("alltoallv", to);
    }
    std::vector<MPI_Datatype> send_types(size, from.type);
    const std::vector<MPI_Datatype> receive_types(size, to.type);
    for (int& offset : send_offsets) offset *= static_cast<int>(extent_of(from.type));
    for (int& offset : receive_offsets) offset *= static_cast<int>(extent_of(to.type));
    send_types[root] = basic;
    sent[root] *= unit;
    EITHER(Alltoallw, Ialltoallw, source, sent.data(), send_offsets.data(), send_types.data(),
           to.at(), received.data(), receive_offsets.data(), receive_types.data())
    note("alltoallw", to);
  }

  // Values are small whole numbers, so that no order of reduction rounds.
  void reduce() {
    const MPI_Op any = shared.pick({MPI_SUM, MPI_PROD, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND,
                                    MPI_LOR, MPI_LXOR, MPI_MIN, MPI_MAX});
    const MPI_Op real = shared.pick({MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX});
    const MPI_Op location = shared.pick({MPI_MINLOC, MPI_MAXLOC});
    const auto natural = [&] { return own.below(3); };
    const auto whole = [&] { return own.below(5) - 2; };
    const auto nonzero = [&] { return own.pick({-2, -1, 1, 2}); };
    switch (shared.below(12)) {
      case 0: return reduce_as<std::int8_t>(MPI_SIGNED_CHAR, any, whole);
      case 1: return reduce_as<std::uint16_t>(MPI_UNSIGNED_SHORT, any, natural);
      case 2: return reduce_as<int>(MPI_INT, any, whole);
      case 3: return reduce_as<long long>(MPI_LONG_LONG, any, whole);
      case 4: return reduce_as<float>(MPI_FLOAT, real, nonzero);
      case 5: return reduce_as<double>(MPI_DOUBLE, real, nonzero);
      case 6:
        return reduce_as<std::complex<double>>(MPI_C_DOUBLE_COMPLEX, MPI_SUM, [&] {
          return std::complex<double>{1.0 * nonzero(), 1.0 * nonzero()};
        });
      case 7: return reduce_located<double>(MPI_DOUBLE_INT, location);
      case 8: return reduce_located<short>(MPI_SHORT_INT, location);
      case 9: return reduce_located<int>(MPI_2INT, location);
      default: break;
    }
    MPI_Datatype map = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &map);
    MPI_Type_commit(&map);
    MPI_Op op = MPI_OP_NULL;
    MPI_Op_create(compose_maps, 0, &op);
    reduce_as<unsigned>(map, op, [&] { return own.below(1000); });
    MPI_Op_free(&op);
    MPI_Type_free(&map);
  }

  template <typename Value>
  void reduce_located(MPI_Datatype type, MPI_Op op) {
    reduce_as<Located<Value>>(type, op, [&] {
      return Located<Value>{static_cast<Value>(own.below(3)), own.below(100)};
    });
  }

  template <typename Value, typename Make>
  void reduce_as(MPI_Datatype type, MPI_Op op, Make make) {
    int count = draw_count();
    std::vector<int> counts(size);
    for (int& share : counts) share = shared.below(count + 1);
    Data from(own, type, count * size);
    Data to(own, type, count * size);
    from.fill<Value>(make);
    to.fill<Value>(make);
    const void* source = in_place ? MPI_IN_PLACE : from.at();
    const int kind = shared.below(7);
    if (kind == 0) {
      EITHER(Allreduce, Iallreduce, source, to.at(), count, type, op)
    } else if (kind == 1) {
      EITHER(Reduce, Ireduce, rank == root ? source : from.at(), rank == root ? to.at() : nullptr,
             count, type, op, root)
    } else if (kind == 2) {
      EITHER(Scan, Iscan, source, to.at(), count, type, op)
    } else if (kind == 3) {
      EITHER(Exscan, Iexscan, source, to.at(), count, type, op)
      if (rank == 0) count = 0;
    } else if (kind == 4) {
      EITHER(Reduce_scatter_block, Ireduce_scatter_block, source, to.at(), count, type, op)
    } else if (kind == 5) {
      EITHER(Reduce_scatter, Ireduce_scatter, source, to.at(), counts.data(), type, op)
      count = counts[rank];
    } else {
      MPI_Reduce_local(from.at(), to.at(), count, type, op);
    }
    // Only the result itself is defined: not a struct's padding, nor the rest of the buffer.
    note(std::array{"allreduce", "reduce", "scan", "exscan", "reduce_scatter_block",
                    "reduce_scatter", "reduce_local"}[kind],
         packed(to, count));
  }

  Data packed(Data& data, int count) {
    int element_bytes = 0;
    MPI_Type_size(data.type, &element_bytes);
    Data result(own, MPI_PACKED, count * element_bytes);
    int position = 0;
    MPI_Pack(data.at(), count, data.type, result.at(), count * element_bytes, &position, comm);
    return result;
  }

  void pack() {
    const int elements = 1 + draw_count();
    int count = 0;
    const MPI_Datatype type = describe(elements, &count);
    Data from(own, type, count);
    Data bytes = packed(from, count);
    MPI_Aint bounds[4];
    MPI_Type_get_extent(type, &bounds[0], &bounds[1]);
    MPI_Type_get_true_extent(type, &bounds[2], &bounds[3]);
    for (const MPI_Aint bound : bounds) std::fprintf(log, "%ld ", static_cast<long>(bound));
    const MPI_Datatype other = describe(elements, &count);
    Data to(own, other, count);
    int position = 0;
    MPI_Unpack(bytes.at(), static_cast<int>(bytes.bytes.size()), &position, to.at(), count, other,
               comm);
    note("pack", to);
  }

  // Messages round a ring, which only their order matches to receives that may be too long.
  void pass_messages() {
    const int messages = 1 + shared.below(5);
    const int left = (rank + size - root) % size;
    const int right = (rank + root) % size;
    std::vector<Data> buffers;
    buffers.reserve(2 * messages);
    std::vector<MPI_Request> requests(2 * messages);
    for (int index = 0; index < messages; ++index) {
      const int elements = draw_count();
      const int tag = shared.below(3);
      int count = 0;
      MPI_Datatype type = describe(elements, &count);
      const auto send = own.pick({MPI_Isend, MPI_Issend, MPI_Send_init});
      send(buffers.emplace_back(own, type, count).at(), count, type, right, tag, comm,
           &requests[2 * index]);
      if (send == MPI_Send_init) MPI_Start(&requests[2 * index]);
      type = describe(elements + own.below(4), &count);
      const int source = own.one_in(2) ? MPI_ANY_SOURCE : left;
      MPI_Irecv(buffers.emplace_back(own, type, count).at(), count, type, source,
                own.one_in(2) ? MPI_ANY_TAG : tag, comm, &requests[2 * index + 1]);
    }
    std::vector<MPI_Status> statuses(2 * messages);
    complete(requests, statuses);
    for (int index = 1; index < 2 * messages; index += 2) {
      int count = 0;
      int elements = 0;
      MPI_Get_count(&statuses[index], buffers[index].type, &count);
      MPI_Get_count(&statuses[index], basic, &elements);
      std::fprintf(log, "%d %d %d %d ", statuses[index].MPI_SOURCE, statuses[index].MPI_TAG,
                   count == MPI_UNDEFINED ? -1 : count, elements);
      note("message", buffers[index]);
    }
    MPI_Barrier(comm);  // or a wildcard could match the next step's message
  }

  void complete(std::vector<MPI_Request>& requests, std::vector<MPI_Status>& statuses) {
    const int count = static_cast<int>(requests.size());
    const int way = own.below(3);
    if (way == 0) MPI_Waitall(count, requests.data(), statuses.data());
    std::vector<int> places(count);
    std::vector<MPI_Status> some(count);
    for (int done = 0; way > 0 && done < count;) {
      int found = 1;
      if (way == 1) MPI_Waitany(count, requests.data(), places.data(), some.data());
      if (way == 2) MPI_Waitsome(count, requests.data(), &found, places.data(), some.data());
      for (int index = 0; index < found; ++index, ++done) statuses[places[index]] = some[index];
    }
    for (MPI_Request& request : requests) {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }
  }
};

// A new communicator that every rank is in. `color` is equal for ranks that share one.
MPI_Comm derive_comm(Random& shared, int rank, int size, int* color) {
  const std::vector<int> order = shared.permutation(size);
  const int cut = shared.below(size + 1);
  const int place = static_cast<int>(std::find(order.begin(), order.end(), rank) - order.begin());
  *color = place < cut;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group part = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, *color ? cut : size - cut, &order[*color ? 0 : cut], &part);
  MPI_Comm comm = MPI_COMM_NULL;
  switch (shared.below(4)) {
    case 0: MPI_Comm_split(MPI_COMM_WORLD, *color, place / 2, &comm); break;
    case 1: MPI_Comm_create(MPI_COMM_WORLD, part, &comm); break;
    case 2: MPI_Comm_create_group(MPI_COMM_WORLD, part, 7, &comm); break;
    default: MPI_Comm_dup(MPI_COMM_WORLD, &comm); *color = 0;
  }
  MPI_Group_free(&part);
  MPI_Group_free(&world);
  return comm;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::FILE* log = std::fopen((std::string(argv[3]) + "." + std::to_string(rank)).c_str(), "w");
  if (log == nullptr) MPI_Abort(MPI_COMM_WORLD, 2);
  Random shared(std::strtoull(argv[1], nullptr, 10));
  MPI_Comm derived = MPI_COMM_NULL;
  int color = 0;
  for (int step = 0; step < std::atoi(argv[2]); ++step) {
    if (step % 25 == 0) {
      if (derived != MPI_COMM_NULL) MPI_Comm_free(&derived);
      derived = derive_comm(shared, rank, size, &color);
    }
    const std::uint64_t seed = std::uint64_t{1024} * shared.below(1 << 30);
    const bool on_world = !shared.one_in(3);
    std::fprintf(log, "step %d: ", step);
    Step{Random(seed + (on_world ? 0 : color)), Random(seed + 2 + rank),
         on_world ? MPI_COMM_WORLD : derived, log}
        .run();
  }
  if (derived != MPI_COMM_NULL) MPI_Comm_free(&derived);
  std::fclose(log);
  return MPI_Finalize();
}
