#include "launcher/modes/rdmabench/pair_check.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/modes/rdmabench/meter.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail {
namespace {

void fill_report(RdmaPairReport& report, const VerbsSettings& settings, Lockstep& lockstep,
                 double seconds) {
  constexpr std::size_t kBytes = 64 * kKiB;
  const bool leads = lockstep.partner().leads;
  RdmaTester tester(settings, {.most_bytes = kBytes, .depth = 32}, lockstep);
  report.path = tester.first_pair().describe();
  report.mtu_bytes = tester.first_pair().path().mtu_bytes;
  const std::int64_t resent_before = count_retransmissions(tester.port()).value_or(0);
  const bool is_intact =
      check_payloads(tester, {RdmaOp::write, kBytes, Initiator::both}, 4).wrong == 0;

  for (const Initiator initiator : {Initiator::leader, Initiator::follower}) {
    const RdmaRate rate = measure_rate(tester, {RdmaOp::write, kBytes, initiator}, {seconds});
    ((initiator == Initiator::leader) == leads ? report.bits_per_second_out
                                               : report.bits_per_second_in) =
        rate.bits_per_second(kBytes);
  }
  const RdmaLatency latency =
      measure_latency(tester, {RdmaOp::send, 8, Initiator::both}, {seconds / 8});
  report.median_us = tester.agree_on_seconds(latency.median_us / 1e6) * 1e6;
  report.retransmissions = count_retransmissions(tester.port()).value_or(0) - resent_before;
  if (!is_intact) {
    report.problem =
        fmt::format("data arrived changed over RDMA from {}; check both hosts' memory and adapters",
                    report.path);
  }
}

}  // namespace

RdmaPairReport check_rdma_pair(const VerbsSettings& settings, const RdmaPartner& partner,
                               double seconds) {
  RdmaPairReport report;
  Lockstep lockstep(partner);
  try {
    fill_report(report, settings, lockstep, seconds);
  } catch (const Error& error) {
    if (lockstep.is_broken()) throw;
    lockstep.send_failure(error);
    report.problem = error.what();
  }
  return report;
}

}  // namespace ringrun::detail
