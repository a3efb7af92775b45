// MSCCL's names for collectives and steps.
#pragma once

#include <array>
#include <string_view>

#include "collectives/call.hpp"

namespace ringrun::detail {

struct MscclCollective {
  std::string_view name;
  Collective collective;
};

// Where a collective has two spellings, the writer uses the first.
inline constexpr std::array<MscclCollective, 9> kMscclCollectives{{
    {"allreduce", Collective::all_reduce},
    {"allgather", Collective::all_gather},
    {"reducescatter", Collective::reduce_scatter},
    {"reduce_scatter", Collective::reduce_scatter},
    {"alltoall", Collective::all_to_all},
    {"broadcast", Collective::broadcast},
    {"reduce", Collective::reduce},
    {"gather", Collective::gather},
    {"scatter", Collective::scatter},
}};

// The sources are reduced in the order of these fields.
struct MscclStepType {
  std::string_view name;
  bool reads_dst;
  bool reads_src;
  bool receives;
  bool writes_dst;
  bool sends;
};

inline constexpr std::array<MscclStepType, 9> kMscclStepTypes{{
    {"s", false, true, false, false, true},
    {"r", false, false, true, true, false},
    {"rcs", false, false, true, true, true},
    {"rrc", false, true, true, true, false},
    {"rrs", false, true, true, false, true},
    {"rrcs", false, true, true, true, true},
    {"cpy", false, true, false, true, false},
    {"re", true, true, false, true, false},
    {"nop", false, false, false, false, false},
}};

}  // namespace ringrun::detail
