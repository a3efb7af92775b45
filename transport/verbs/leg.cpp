#include "transport/verbs/leg.hpp"

namespace ringrun::detail {
namespace {

// Where the peers outnumber the pool, a message may find no receive, and is then sent again until
// the receiver has time for it. A dead receiver stops asking for that, and so still times out.
QueuePairShape leg_shape(const PoolPlan& plan, const ReceiveQueue& receives,
                         double timeout_seconds) {
  return {.send_depth = plan.send_depth,
          .receive_depth = plan.shares_receives ? 0 : plan.receives,
          .gather_spans = 2,
          .inline_bytes = kMaxInlineBytes,
          .waits_for_receives = true,
          .timeout_seconds = timeout_seconds,
          .shared_receives = receives.shared()};
}

std::unique_ptr<ReceiveQueue> own_receives_for(const LegSupplies& supplies, std::size_t rail) {
  if (supplies.pool.plan.shares_receives) return nullptr;
  return std::make_unique<ReceiveQueue>(*supplies.rails[rail].device, supplies.pool.plan,
                                        supplies.link_index);
}

}  // namespace

Leg::Leg(const LegSupplies& supplies, std::size_t own_rail, double timeout_seconds)
    : rail(own_rail),
      own_receives(own_receives_for(supplies, rail)),
      receives(own_receives ? *own_receives : supplies.pool.shared_receives[rail]),
      pair(*supplies.rails[rail].device, *supplies.completions[rail],
           leg_shape(supplies.pool.plan, receives, timeout_seconds), supplies.local_address) {
  if (own_receives) own_receives->start(pair);
}

}  // namespace ringrun::detail
