// Whatever is done with a random datatype agrees with its type map, byte by byte.
#include <algorithm>

#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "bindings/mpi/datatypes/external32.hpp"
#include "tests/support/catch.hpp"
#include "type_maps.hpp"

namespace ringrun::detail::mpi {
namespace {

using type_maps::RandomTypes;
using type_maps::Sample;
using Bytes = std::vector<std::byte>;
using Offsets = std::vector<MPI_Count>;

// Noise of exactly the size that these offsets span, so that the sanitizers see any stray access.
class Memory {
 public:
  explicit Memory(const Offsets& offsets, unsigned seed) {
    if (offsets.empty()) return;
    const auto [low, high] = std::ranges::minmax(offsets);
    low_ = low;
    bytes_.resize(high - low + 1);
    for (std::byte& byte : bytes_) byte = std::byte((seed = seed * 1664525 + 1013904223) >> 24);
  }

  std::byte* origin() { return displace(bytes_.data(), -low_); }
  std::byte& operator[](MPI_Count offset) { return bytes_[offset - low_]; }
  bool operator==(const Memory&) const = default;

  Bytes gather(const Offsets& offsets) {
    Bytes packed;
    for (const MPI_Count offset : offsets) packed.push_back((*this)[offset]);
    return packed;
  }
  void scatter(const Bytes& packed, const Offsets& offsets) {
    for (std::size_t at = 0; at < std::min(packed.size(), offsets.size()); ++at) {
      (*this)[offsets[at]] = packed[at];
    }
  }

 private:
  MPI_Count low_ = 0;
  Bytes bytes_;
};

struct Elements {
  Sample sample;
  MPI_Count count;
  Offsets offsets;

  Datatype& type() const { return type_of(sample.handle); }
  MPI_Count bytes() const { return std::ssize(offsets); }
  Buffer in(Memory& memory) const {
    return {memory.origin(), std::size_t(count), &type(), offsets.size()};
  }
  // Receiving into any other is erroneous.
  bool is_disjoint() const {
    Offsets sorted = offsets;
    std::ranges::sort(sorted);
    return std::ranges::adjacent_find(sorted) == sorted.end();
  }
};

Elements random_elements(RandomTypes& random) {
  constexpr MPI_Count kMostSpanBytes = 32 * 1024;
  for (;;) {
    const int depth = random.between(1, random.between(0, 4) == 0 ? 10 : 3);
    const Sample sample = random.make(depth, random.between(0, 3) == 0 ? 400 : 24);
    const int most_count = std::max<int>(600 / (sample.map.entries.size() + 1), 2);
    const int count = random.between(0, 1) == 0 ? 1 : random.between(0, most_count);
    Elements elements{sample, count, sample.map.byte_offsets(count)};
    if (elements.offsets.empty()) {
      if (random.between(0, 4) == 0) return elements;
      continue;
    }
    const auto [low, high] = std::ranges::minmax(elements.offsets);
    if (high - low < kMostSpanBytes) return elements;
  }
}

template <typename Property>
void for_random_elements(unsigned first_seed, int rounds, Property property) {
  for (unsigned seed = first_seed; seed < first_seed + rounds; ++seed) {
    CAPTURE(seed);
    RandomTypes random(seed);
    property(random_elements(random), random);
  }
}

MPI_Count random_piece_bytes(RandomTypes& random) {
  return random.between(1, 1 << random.between(1, 13));
}

Offsets offsets_of_runs(TypeCursor cursor, RandomTypes& random) {
  Offsets offsets;
  while (cursor.remaining_bytes() > 0) {
    const MPI_Count most_bytes = random_piece_bytes(random);
    const Runs runs = cursor.next(most_bytes);
    if (runs.bytes * runs.repeats < 1 || runs.bytes * runs.repeats > most_bytes) FAIL("bad runs");
    for (MPI_Count at = 0; at < runs.bytes * runs.repeats; ++at) {
      offsets.push_back(runs.offset_bytes + at / runs.bytes * runs.stride_bytes + at % runs.bytes);
    }
  }
  REQUIRE(cursor.next(100).bytes == 0);
  return offsets;
}

void check_bounds(const Datatype& type, const type_maps::TypeMap& map) {
  const Offsets offsets = map.byte_offsets(1);
  REQUIRE(type.size == std::ssize(offsets));
  REQUIRE(type.lower_bound == map.lower_bound());
  REQUIRE(type.extent == map.extent());
  REQUIRE(type.true_lower_bound == (offsets.empty() ? 0 : std::ranges::min(offsets)));
  REQUIRE(type.true_lower_bound + type.true_extent ==
          (offsets.empty() ? 0 : std::ranges::max(offsets) + 1));
  const auto is_gap = [](MPI_Count offset, MPI_Count next) { return next != offset + 1; };
  REQUIRE(type.contiguous == (std::ranges::adjacent_find(offsets, is_gap) == offsets.end()));
}

TEST_CASE("a datatype has the bounds, the signature and the contents of its definition") {
  for_random_elements(1000, 400, [](const Elements& elements, RandomTypes&) {
    const Datatype& type = elements.type();
    const auto& entries = elements.sample.map.entries;
    check_bounds(type, elements.sample.map);

    const auto is_like_first = [&](const auto& entry) { return entry.basic == entries[0].basic; };
    if (!entries.empty() && std::ranges::all_of(entries, is_like_first)) {
      REQUIRE(type.basic == entries[0].basic);
      REQUIRE(type.native.mpi_type == type_of(type.basic).native.mpi_type);
    } else if (type.basic != MPI_SHORT_INT && type.basic != MPI_DOUBLE_INT) {
      REQUIRE(type.basic == MPI_DATATYPE_NULL);
      REQUIRE(type.native.mpi_type == MpiType::unknown);
    }
    MPI_Count bytes = type.size;
    for (std::size_t done = 0; done < entries.size(); bytes += entries[done++].bytes) {
      if (basic_elements_in(bytes, type) != MPI_Count(entries.size() + done)) FAIL(bytes);
      if (entries[done].bytes > 1 && basic_elements_in(bytes + 1, type) != MPI_UNDEFINED) {
        FAIL(bytes);
      }
    }

    const type_maps::Contents& expected = elements.sample.contents;
    MPI_Count integers = 0, addresses = 0, large_counts = 0, types = 0;
    type_maps::Contents found;
    MPI_Type_get_envelope_c(elements.sample.handle, &integers, &addresses, &large_counts, &types,
                            &found.combiner);
    found.integers.resize(integers);
    found.addresses.resize(addresses);
    found.large_counts.resize(large_counts);
    found.types.resize(types);
    MPI_Type_get_contents_c(elements.sample.handle, integers, addresses, large_counts, types,
                            found.integers.data(), found.addresses.data(),
                            found.large_counts.data(), found.types.data());
    REQUIRE(found.combiner == expected.combiner);
    REQUIRE(found.integers == expected.integers);
    REQUIRE(found.addresses == expected.addresses);
    REQUIRE(found.large_counts == expected.large_counts);
    REQUIRE(found.types == expected.types);
    for (MPI_Datatype& handle : found.types) {
      if (!type_of(handle).is_predefined()) MPI_Type_free(&handle);
    }
  });
}

TEST_CASE("a cursor packs and unpacks in pieces of any size") {
  for_random_elements(2000, 500, [](const Elements& elements, RandomTypes& random) {
    const auto in_pieces = [&](auto move) {
      TypeCursor cursor(elements.type(), elements.count);
      const bool is_whole = random.between(0, 3) == 0;
      for (MPI_Count done = 0; done < elements.bytes(); done = cursor.position_bytes()) {
        // The last piece may ask for more than is left.
        move(cursor, done, is_whole ? elements.bytes() : random_piece_bytes(random));
      }
    };
    Memory source(elements.offsets, 1);
    Bytes packed(elements.bytes());
    in_pieces([&](TypeCursor& cursor, MPI_Count done, MPI_Count bytes) {
      cursor.pack(source.origin(), &packed[done], bytes);
    });
    REQUIRE((packed == source.gather(elements.offsets)));
    Bytes at_once(elements.bytes());
    elements.in(source).pack_into(at_once.data());
    REQUIRE((at_once == packed));
    if (!elements.is_disjoint()) return;

    Memory target(elements.offsets, 2);
    Memory expected = target;
    expected.scatter(packed, elements.offsets);
    in_pieces([&](TypeCursor& cursor, MPI_Count done, MPI_Count bytes) {
      cursor.unpack(&packed[done], bytes, target.origin());
    });
    REQUIRE((target == expected));
  });
}

TEST_CASE("a cursor lists the runs from wherever it is put") {
  for_random_elements(3000, 300, [](const Elements& elements, RandomTypes& random) {
    TypeCursor cursor(elements.type(), elements.count);
    REQUIRE((offsets_of_runs(cursor, random) == elements.offsets));
    for (const int start : {random.between(0, elements.bytes()), int(elements.bytes()), 0}) {
      cursor.seek(start);
      REQUIRE(cursor.position_bytes() == start);
      const Offsets expected(elements.offsets.begin() + start, elements.offsets.end());
      REQUIRE((offsets_of_runs(cursor, random) == expected));
    }
  });
}

TEST_CASE("a typed copy moves as much as both buffers hold") {
  for_random_elements(4000, 300, [](const Elements& from, RandomTypes& random) {
    const Elements to = random.between(0, 1) == 0 ? from : random_elements(random);
    if (!to.is_disjoint()) return;
    Memory source(from.offsets, 1);
    Memory target(to.offsets, 2);
    Memory expected = target;
    expected.scatter(source.gather(from.offsets), to.offsets);
    copy_typed(from.in(source), to.in(target));
    REQUIRE((target == expected));
  });
}

TEST_CASE("external32 reverses each number, and elements of the same sizes change no offset") {
  for_random_elements(6000, 200, [](const Elements& elements, RandomTypes& random) {
    Memory source(elements.offsets, 1);
    const Bytes packed = source.gather(elements.offsets);
    Bytes expected = packed;
    for (auto next = expected.begin(); next != expected.end();) {
      for (const auto& entry : elements.sample.map.entries) {
        std::reverse(next, next + entry.bytes);
        next += entry.bytes;
      }
    }
    Bytes external(elements.count * external32_size(elements.type()));
    pack_external32(elements.in(source), external.data());
    REQUIRE((external == expected));

    Memory target(elements.offsets, 2);
    unpack_external32(external.data(), elements.in(target));
    REQUIRE((target.gather(elements.offsets) == packed));

    // Padding goes, so only what is made of characters stays the same.
    if (elements.type().basic != MPI_CHAR) return;
    const auto in_file = with_element_sizes(
        elements.type(), [](MPI_Datatype basic) { return type_of(basic).extent; });
    REQUIRE((offsets_of_runs(TypeCursor(*in_file, elements.count), random) == elements.offsets));
  });
}

}  // namespace
}  // namespace ringrun::detail::mpi
