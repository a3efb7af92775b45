// The forms of the pipelines that use links within hosts too. No more bytes enter a host.
#pragma once

#include "collectives/algorithms/composed/levels.hpp"

namespace ringrun::detail::algorithms {

RankSchedule all_reduce_on_links(const Levels& levels);
RankSchedule all_gather_on_links(const Levels& levels);
RankSchedule reduce_scatter_on_links(const Levels& levels);

}  // namespace ringrun::detail::algorithms
