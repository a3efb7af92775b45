// Random views, hints, representations and calls. The reference is a list of each int's offset.
#include <algorithm>
#include <numeric>
#include <random>

#include "cases.hpp"

namespace {

constexpr int kTrials = 60;
constexpr int kUntouched = -7;
constexpr int kNobody = -1;

std::mt19937 generator;  // all ranks draw the same numbers

int between(int least, int most) {
  return least + static_cast<int>(generator() % (most - least + 1));
}

template <typename Value>
Value one_of(std::initializer_list<Value> values) {
  return values.begin()[between(0, static_cast<int>(values.size()) - 1)];
}

// A tile has slots for ints, each of which belongs to one rank or to nobody.
struct Tiling {
  std::vector<int> owners;
  MPI_Datatype filetype = MPI_DATATYPE_NULL;  // this rank's
};

MPI_Datatype with_slots(MPI_Datatype type, int slots, int slot_bytes) {
  MPI_Datatype resized = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(type, 0, MPI_Aint{slots} * slot_bytes, &resized);
  MPI_Type_free(&type);
  return resized;
}

Tiling irregular_tiling(int slot_bytes) {
  Tiling tiling;
  std::vector<int> lengths, starts;
  const int longest = one_of({1, 3, 40, 700});
  const int lowest_owner = one_of({kNobody, 0});
  for (int blocks = between(1, 30); blocks > 0; --blocks) {
    const int owner = between(lowest_owner, size - 1);
    const int length = between(0, longest);
    if (owner == rank) {
      lengths.push_back(length);
      starts.push_back(static_cast<int>(tiling.owners.size()));
    }
    tiling.owners.insert(tiling.owners.end(), length, owner);
  }
  MPI_Type_indexed(static_cast<int>(lengths.size()), lengths.data(), starts.data(), MPI_INT,
                   &tiling.filetype);
  tiling.filetype = with_slots(tiling.filetype, static_cast<int>(tiling.owners.size()), slot_bytes);
  return tiling;
}

// Each rank has some columns of the inner rows of each plane.
Tiling column_tiling() {
  const int width = one_of({1, 2, 16, 128});
  const int margin = between(0, 1);
  const int sizes[] = {between(1, 3), between(1, 9) + margin, width * size + margin};
  const int parts[] = {sizes[0], sizes[1] - margin, width};
  const int starts[] = {0, margin, width * rank};
  Tiling tiling;
  MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_INT, &tiling.filetype);
  for (int slot = 0; slot < sizes[0] * sizes[1] * sizes[2]; ++slot) {
    const int column = slot % sizes[2];
    const bool is_margin = slot / sizes[2] % sizes[1] < margin || column >= width * size;
    tiling.owners.push_back(is_margin ? kNobody : column / width);
  }
  return tiling;
}

void repeat(Tiling& tiling, int slot_bytes) {
  const int copies = between(2, 4);
  const int stride = between(1, 2);
  MPI_Datatype vector = MPI_DATATYPE_NULL;
  MPI_Type_vector(copies, 1, stride, tiling.filetype, &vector);
  MPI_Type_free(&tiling.filetype);
  const std::vector<int> once = std::exchange(tiling.owners, {});
  for (int copy = 0; copy < copies; ++copy) {
    tiling.owners.insert(tiling.owners.end(), once.begin(), once.end());
    tiling.owners.insert(tiling.owners.end(), once.size() * (stride - 1), kNobody);
  }
  tiling.filetype = with_slots(vector, static_cast<int>(tiling.owners.size()), slot_bytes);
}

struct Trial {
  std::string representation = one_of({"native", "native", "external32", "wide"});
  int slot_bytes = representation == "wide" ? 6 : 4;
  Tiling tiling = between(0, 1) == 0 ? irregular_tiling(slot_bytes) : column_tiling();
  int displacement = one_of({0, 0, 3, 4096, 5001});
  std::vector<int> first_etypes;             // by rank
  std::vector<std::vector<size_t>> offsets;  // by rank, of each int that it accesses
};

void choose_accesses(Trial& trial) {
  const std::vector<int>& owners = trial.tiling.owners;
  const int most_slots = one_of({50, 2000, 12000});
  const bool are_apart = between(0, 5) == 0;
  for (int owner = 0; owner < size; ++owner) {
    const int first_slot = between(0, most_slots / 4) + (are_apart ? owner * most_slots : 0);
    const int end_slot = owners.empty() ? 0 : first_slot + between(0, most_slots * 3 / 4);
    int skipped = 0;
    trial.offsets.emplace_back();
    for (int slot = 0; slot < end_slot; ++slot) {
      if (owners[slot % owners.size()] != owner) continue;
      if (slot < first_slot) {
        ++skipped;
      } else {
        trial.offsets.back().push_back(trial.displacement + slot * trial.slot_bytes);
      }
    }
    trial.first_etypes.push_back(skipped);
  }
}

Bytes stored_form(const Trial& trial, unsigned value) {
  Bytes bytes;
  for (int shift = 0; shift < 32; shift += 8) bytes.push_back(value >> shift & 0xff);
  if (trial.representation == "external32") std::ranges::reverse(bytes);
  if (trial.representation != "wide") return bytes;
  return {'i', bytes[0], bytes[1], bytes[2], bytes[3], '.'};
}

int value_of(int owner, size_t index) { return 0x01020304 * (owner + 1) % 0x7f000000 + int(index); }

MPI_File open_view(const Trial& trial, int amode) {
  MPI_File file = open_file(one_of({"views", "views", "nfs:views"}), amode,
                            {{"cb_buffer_size", one_of({"61", "512", "4099", "1048576"})},
                             {"cb_block_size", one_of({"1", "256", "1048576"})},
                             {"cb_nodes", std::to_string(between(1, size))},
                             {"romio_cb_read", one_of({"automatic", "enable"})},
                             {"romio_cb_write", one_of({"automatic", "enable"})},
                             {"romio_ds_read", one_of({"automatic", "automatic", "disable"})},
                             {"romio_ds_write", one_of({"automatic", "automatic", "disable"})},
                             {"ringrun_sync_on_close", "false"}});
  MPI_File_set_atomicity(file, between(0, 7) == 0 ? 1 : 0);
  MPI_File_set_view(file, trial.displacement, MPI_INT, trial.tiling.filetype,
                    trial.representation.c_str(), MPI_INFO_NULL);
  return file;
}

// The ints are `spacing` apart in memory. Returns how many were transferred.
int transfer(MPI_File file, bool writes, MPI_Offset offset, int* ints, int count, int spacing) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, MPI_Aint{spacing} * sizeof(int), &type);
  MPI_Type_commit(&type);
  MPI_File_seek(file, offset, MPI_SEEK_SET);
  MPI_Status status{};
  MPI_Request request = MPI_REQUEST_NULL;
#define EITHER(before, after, ...)                             \
  (writes ? MPI_File_##before##write##after(file, __VA_ARGS__) \
          : MPI_File_##before##read##after(file, __VA_ARGS__))
  switch (between(0, 9)) {
    case 0: EITHER(, , ints, count, type, &status); break;
    case 1: EITHER(, _at, offset, ints, count, type, &status); break;
    case 2: EITHER(i, , ints, count, type, &request); break;
    case 3: EITHER(i, _at, offset, ints, count, type, &request); break;
    case 4: EITHER(, _all, ints, count, type, &status); break;
    case 5: EITHER(, _at_all, offset, ints, count, type, &status); break;
    case 6: EITHER(i, _all, ints, count, type, &request); break;
    case 7: EITHER(i, _at_all, offset, ints, count, type, &request); break;
    case 8:
      EITHER(, _all_begin, ints, count, type);
      EITHER(, _all_end, ints, &status);
      break;
    default:
      EITHER(, _at_all_begin, offset, ints, count, type);
      EITHER(, _at_all_end, ints, &status);
  }
  MPI_Type_free(&type);
  if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
  return count_in(status, MPI_INT);
}

// Returns what the file should hold.
Bytes check_write(const Trial& trial) {
  Bytes expected(one_of({0, 1000, 70000}), 0xee);
  write_plainly("views", expected);
  for (int owner = 0; owner < size; ++owner) {
    size_t index = 0;
    for (const size_t offset : trial.offsets[owner]) {
      expected.resize(std::max(expected.size(), offset + trial.slot_bytes));
      std::ranges::copy(stored_form(trial, value_of(owner, index++)), &expected[offset]);
    }
  }

  const int count = static_cast<int>(trial.offsets[rank].size());
  const int spacing = between(1, 2);
  std::vector<int> ints(count * spacing + 1, kUntouched);
  for (int index = 0; index < count; ++index) ints[index * spacing] = value_of(rank, index);
  MPI_File file = open_view(trial, one_of({MPI_MODE_WRONLY, MPI_MODE_RDWR}));
  EXPECT(transfer(file, true, trial.first_etypes[rank], ints.data(), count, spacing) == count);
  if (count > 0) {
    MPI_Offset last = 0;
    MPI_File_get_byte_offset(file, trial.first_etypes[rank] + count - 1, &last);
    EXPECT(static_cast<size_t>(last) == trial.offsets[rank].back());
  }
  MPI_File_close(&file);
  EXPECT(contents_of("views") == expected);
  return expected;
}

void check_read(const Trial& trial, Bytes contents) {
  const int slots = (static_cast<int>(contents.size()) - trial.displacement) / trial.slot_bytes;
  if (slots > 0 && between(0, 1) == 0) {
    contents.resize(trial.displacement + between(0, slots) * trial.slot_bytes);
  }
  write_plainly("views", contents);

  const std::vector<size_t>& offsets = trial.offsets[rank];
  const int count = static_cast<int>(offsets.size());
  const int present = int(std::ranges::lower_bound(offsets, contents.size()) - offsets.begin());
  const int spacing = between(1, 2);
  std::vector<int> ints(count * spacing + 1, kUntouched);
  std::vector<int> expected = ints;
  for (int index = 0; index < present; ++index) expected[index * spacing] = value_of(rank, index);
  MPI_File file = open_view(trial, one_of({MPI_MODE_RDONLY, MPI_MODE_RDWR}));
  EXPECT(transfer(file, false, trial.first_etypes[rank], ints.data(), count, spacing) == present);
  EXPECT(ints == expected);
  if (present < count) {
    MPI_Offset end = 0;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &end);
    EXPECT(present > 0 ? end == trial.first_etypes[rank] + present
                       : end <= trial.first_etypes[rank]);
  }
  MPI_File_close(&file);
}

}  // namespace

void random_views() {
  register_wide_ints();
  generator.seed(argument);
  for (int number = 0; number < kTrials; ++number) {
    Trial trial;
    for (int levels = between(0, 2); levels > 0; --levels) repeat(trial.tiling, trial.slot_bytes);
    MPI_Type_commit(&trial.tiling.filetype);
    choose_accesses(trial);
    check_read(trial, check_write(trial));
    MPI_Type_free(&trial.tiling.filetype);
  }
}
