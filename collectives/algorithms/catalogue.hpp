// The list of built-in algorithms, and what each may be used for.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail {

enum class DataPath : std::uint8_t {
  links,           // any placement; the generator may use boards where there are some
  host_boards,     // the ranks of each host share memory
  board,           // all ranks share memory
  mapped_buffers,  // and all their buffers come from the library's allocator
};

enum class ReductionOrder : std::uint8_t {
  any,            // for commutative operators only
  rank_order,     // operands keep their order, in some grouping
  left_to_right,  // ((rank 0 op rank 1) op rank 2) ..., with partial results that travel
  one_pass,       // the same with no rounding between; also every data mover
};

struct Algorithm {
  std::string_view name;
  Collective collective;
  algorithms::Generator* generate;
  DataPath data_path = DataPath::links;
  ReductionOrder order = ReductionOrder::one_pass;
  bool wide = false;    // a message or the scratch space holds up to a chunk for each rank
  bool uneven = false;  // it can run the collective's v form
};

// In a v form, the engine leaves out this algorithm's steps for empty blocks: see sparse_call.hpp.
inline constexpr std::string_view kSparse = "sparse";

std::span<const Algorithm> catalogue();
const Algorithm* find_algorithm(std::string_view name, Collective collective);

std::vector<std::string_view> algorithm_names();  // each once
// Throws Fault::invalid_argument, naming `what`, if no algorithm is called `name`.
void check_algorithm_name(std::string_view name, std::string_view what);

// All ranks' steps, for the verifier and the simulator. An algorithm that needs boards has them.
Schedule whole_schedule(const Algorithm& algorithm, std::span<const int> host_of_rank, int root = 0,
                        std::span<const Locality> localities = {}, bool has_boards = false);

}  // namespace ringrun::detail
