#include "launcher/modes/rdmabench/tester.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "transport/verbs/fields.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kSlotAlignmentBytes = 64;
constexpr std::size_t kLeastHalfBytes = 256 * kKiB;
constexpr std::uint32_t kLeastReceiveDepth = 512;
constexpr std::uint32_t kSignalQpDepth = 2;
constexpr std::uint32_t kTesterInlineBytes = 220;
// A completion for each small message would limit their rate.
constexpr std::size_t kBytesPerSignal = 64 * kKiB;
constexpr std::uint32_t kIdlePollsPerClockRead = 256;
constexpr double kSpinSeconds = 100e-6;

// The idle timeout outlasts the device's own retries, plus the time to move the data in flight.
constexpr double kIdleTimeoutSeconds = 10;
constexpr double kSlowestBytesPerSecond = 1e6;

// A request's id holds its QP's index. A send's also holds its number on that QP, counted from 1.
constexpr int kQpShift = 48;
constexpr std::uint64_t kCountMask = (std::uint64_t{1} << kQpShift) - 1;

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

ibv_wr_opcode opcode_of(RdmaOp op) {
  constexpr std::array kOpcodes{IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND};
  return kOpcodes.at(static_cast<std::size_t>(op));
}

// Calls `visit(offset, word, length)` for each word of a pattern that no two seeds share.
template <typename Visit>
void walk_pattern(std::size_t bytes, std::uint64_t seed, Visit visit) {
  std::uint64_t word = seed * 0x9e3779b97f4a7c15;
  for (std::size_t offset = 0; offset < bytes; offset += sizeof word) {
    word = word * 6364136223846793005 + 1442695040888963407;
    visit(offset, word ^ word >> 32, std::min(sizeof word, bytes - offset));
  }
}

}  // namespace

RdmaTester::RdmaTester(const VerbsSettings& settings, const TesterShape& shape, Lockstep& lockstep)
    : lockstep_(lockstep),
      shape_(shape),
      receive_depth_(std::max(shape.depth, kLeastReceiveDepth)),
      device_(settings),
      half_bytes_(round_up(std::max(shape.most_bytes, kLeastHalfBytes), 64 * kKiB)),
      memory_(Mapping::anonymous(2 * half_bytes_)),
      region_(device_, memory_.data(), memory_.size(), Access::remote),
      completions_(device_, std::size_t{shape.queue_pairs} * (shape.depth + receive_depth_) +
                                2 * kSignalQpDepth) {
  for (std::uint32_t qp = 0; qp <= shape.queue_pairs; ++qp) {
    const bool signals = qp == shape.queue_pairs;
    // There is no flow control: a send that finds no receive posted is retried (RNR).
    const QueuePairShape pair_shape{.send_depth = signals ? kSignalQpDepth : shape.depth,
                                    .receive_depth = signals ? kSignalQpDepth : receive_depth_,
                                    .inline_bytes = kTesterInlineBytes,
                                    .waits_for_receives = true};
    qps_.push_back({{device_, completions_, pair_shape, lockstep.partner().local_address}});
    connect(qps_.back());
  }
  if (const std::uint32_t most = first_pair().path().max_message_bytes; shape.most_bytes > most) {
    throw Error(Fault::invalid_argument,
                fmt::format("a message from {} holds at most {}", first_pair().describe(),
                            format_bytes(most)),
                "give smaller --sizes");
  }
  expect_signals(1);
  lockstep_.exchange();
  signal();
  while (!signal_qp().is_done()) take_completions();
}

void RdmaTester::connect(QpState& qp) {
  const std::string offer =
      lockstep_.exchange(number_field("memory", region_.address()) +
                         number_field("rkey", region_.remote_key()) + qp.pair.address());
  FieldReader fields(offer);
  peer_memory_.address = fields.number<std::uint64_t>("memory", 1, INT64_MAX);
  peer_memory_.key = fields.number<std::uint32_t>("rkey", 0, UINT32_MAX);
  qp.pair.connect(fields.rest());
}

bool RdmaTester::posts(Initiator initiator, bool leader) const noexcept {
  return initiator == Initiator::both || (initiator == Initiator::leader) == leader;
}

std::uint64_t RdmaTester::slots(std::size_t bytes) const noexcept {
  return half_bytes_ / round_up(bytes, kSlotAlignmentBytes);
}

// A burst's messages go to the QPs round-robin.
std::size_t RdmaTester::slot_offset(std::size_t qp, std::uint64_t message) const noexcept {
  return (message * busy_qps_ + qp) % slots_in_use_ * round_up(burst_.bytes, kSlotAlignmentBytes);
}

// Returns once the partner is prepared too.
void RdmaTester::prepare(const Burst& burst, std::size_t qps, std::uint64_t slots,
                         bool needs_receives) {
  burst_ = burst;
  busy_qps_ = qps;
  slots_in_use_ = slots;
  for (std::size_t index = 0; index < qps; ++index) {
    const std::uint64_t share = (burst.messages + qps - 1 - index) / qps;
    qps_[index] = {.pair = std::move(qps_[index].pair),
                   .to_send = posts(burst.initiator, leads()) ? share : 0,
                   .to_receive = needs_receives && posts(burst.initiator, !leads()) ? share : 0};
    post_receives(index);
  }
  lockstep_.exchange();
}

void RdmaTester::expect_signals(std::uint64_t count) {
  for (; count > 0; --count, ++signal_qp().to_receive, ++signal_qp().receives_posted) {
    signal_qp().pair.post_receive(std::uint64_t{shape_.queue_pairs} << kQpShift, {});
  }
}

void RdmaTester::signal() {
  QpState& qp = signal_qp();
  qp.pair.post({.id = std::uint64_t{shape_.queue_pairs} << kQpShift | ++qp.to_send});
}

void RdmaTester::post_receives(std::size_t index) {
  QpState& qp = qps_[index];
  const std::uint64_t end = std::min(qp.to_receive, qp.received + receive_depth_);
  for (; qp.receives_posted < end; ++qp.receives_posted) {
    qp.pair.post_receive(
        std::uint64_t{index} << kQpShift,
        region_.span(half_bytes_ + slot_offset(index, qp.receives_posted), burst_.bytes));
  }
}

void RdmaTester::post_message(std::size_t index, ibv_wr_opcode opcode, bool signalled) {
  QpState& qp = qps_[index];
  const bool reads = opcode == IBV_WR_RDMA_READ;
  const std::size_t source = slot_offset(index, qp.posted);
  const std::size_t destination = half_bytes_ + source;
  ibv_sge span = region_.span(reads ? destination : source, burst_.bytes);
  qp.pair.post({.id = std::uint64_t{index} << kQpShift | ++qp.posted,
                .opcode = opcode,
                .spans = {&span, 1},
                .remote = {peer_memory_.address + (reads ? source : destination), peer_memory_.key},
                .signalled = signalled,
                .is_inline = !reads && burst_.bytes <= qp.pair.inline_bytes()});
}

void RdmaTester::post_stream(std::size_t index, std::uint32_t signal_interval) {
  const QpState& qp = qps_[index];
  const std::uint64_t end = std::min(qp.to_send, qp.completed + shape_.depth);
  while (qp.posted < end) {
    const std::uint64_t number = qp.posted + 1;
    post_message(index, opcode_of(burst_.op),
                 number % signal_interval == 0 || number == qp.to_send);
  }
}

// Spins until there is at least one.
void RdmaTester::take_completions() {
  std::array<ibv_wc, 16> batch;
  std::span<ibv_wc> found = completions_.poll(batch);
  std::optional<Clock::time_point> idle_since;
  for (std::uint32_t polls = 1; found.empty(); ++polls, found = completions_.poll(batch)) {
    if (polls % kIdlePollsPerClockRead != 0) continue;
    if (!idle_since) idle_since = Clock::now();
    const double idle_seconds = seconds_since(*idle_since);
    if (idle_seconds < kSpinSeconds) continue;
    ::sched_yield();  // the partner may be on this core
    const double due_bytes = static_cast<double>(burst_.bytes) * shape_.queue_pairs * shape_.depth;
    if (idle_seconds > kIdleTimeoutSeconds + due_bytes / kSlowestBytesPerSecond) {
      device_.check_events();
      throw Error(Fault::timeout,
                  fmt::format("nothing has come from {} for {} s over RDMA from {}",
                              lockstep_.partner().name, static_cast<int>(idle_seconds),
                              first_pair().describe()),
                  "check that host and the network between");
    }
  }

  for (const ibv_wc& completion : found) {
    const std::size_t index = completion.wr_id >> kQpShift;
    QpState& qp = qps_[index];
    if (completion.status != IBV_WC_SUCCESS) {
      throw qp.pair.failure(completion, lockstep_.partner().name);
    }
    if (const std::uint64_t count = completion.wr_id & kCountMask) {
      qp.completed = count;
    } else {
      ++qp.received;
      post_receives(index);
    }
  }
}

// With both ends posting, the leader's clock starts before it lets the follower begin, and stops
// after it has heard that the follower is done.
double RdmaTester::stream() {
  const bool is_two_way = burst_.initiator == Initiator::both;
  const auto signal_interval = static_cast<std::uint32_t>(
      std::clamp<std::size_t>(kBytesPerSignal / burst_.bytes, 1, (shape_.depth + 3) / 4));
  const auto trade_signal = [&](bool sends) {
    if (sends) signal();
    while (!sends && signal_qp().received < signal_qp().to_receive) take_completions();
  };

  const Clock::time_point start = Clock::now();
  if (is_two_way) trade_signal(leads());
  const auto busy = std::span(qps_).first(busy_qps_);
  for (;;) {
    for (std::size_t index = 0; index < busy_qps_; ++index) post_stream(index, signal_interval);
    if (std::ranges::all_of(busy, &QpState::is_done)) break;
    take_completions();
  }
  if (is_two_way) trade_signal(!leads());
  const double seconds = seconds_since(start);
  while (!signal_qp().is_done()) take_completions();
  const bool keeps_time = is_two_way ? leads() : posts(burst_.initiator, leads());
  return keeps_time ? seconds : 0;
}

double RdmaTester::agree_on_seconds(double own_seconds) {
  return static_cast<double>(sum_of_both_ends(static_cast<std::uint64_t>(own_seconds * 1e9))) / 1e9;
}

std::uint64_t RdmaTester::sum_of_both_ends(std::uint64_t own) {
  const std::string other = lockstep_.exchange(number_field("count", own));
  return own + FieldReader(other).number<std::uint64_t>("count", 0, INT64_MAX);
}

double RdmaTester::time_stream(const Burst& burst) {
  if (burst.initiator == Initiator::both) expect_signals(1);
  // Small messages cycle through a page, so that they do not all contend for one cache line.
  const std::size_t slots =
      std::max<std::size_t>(4 * kKiB / round_up(burst.bytes, kSlotAlignmentBytes), 1);
  prepare(burst, shape_.queue_pairs, slots, burst.op == RdmaOp::send);
  return agree_on_seconds(stream());
}

double RdmaTester::time_pings(const Burst& burst, std::vector<double>& times_us) {
  // Bytes need not land in order, so a write is noticed by its immediate and not by its last byte.
  const bool reads = burst.op == RdmaOp::read;
  const ibv_wr_opcode opcode =
      burst.op == RdmaOp::write ? IBV_WR_RDMA_WRITE_WITH_IMM : opcode_of(burst.op);
  prepare({burst.op, burst.bytes, reads ? Initiator::leader : Initiator::both, burst.messages}, 1,
          1, !reads);
  const QpState& qp = qps_.front();
  times_us.clear();
  const Clock::time_point start = Clock::now();
  while (qp.posted < qp.to_send) {
    while (qp.posted - qp.completed == shape_.depth) take_completions();
    while (!leads() && qp.received == qp.posted) take_completions();
    const Clock::time_point before = Clock::now();
    post_message(0, opcode, true);
    if (!leads()) continue;
    while ((reads ? qp.completed : qp.received) < qp.posted) take_completions();
    times_us.push_back(seconds_since(before) * (reads ? 1e6 : 0.5e6));
  }
  while (!qp.is_done()) take_completions();
  return agree_on_seconds(leads() ? seconds_since(start) : 0);
}

std::uint64_t RdmaTester::count_wrong(const Burst& burst) {
  const std::size_t stride_bytes = round_up(burst.bytes, kSlotAlignmentBytes);
  const std::uint64_t first_seed = ++checks_ << 32;
  const auto seed = [&](std::uint64_t message, bool of_leader) {
    return first_seed + 2 * message + (of_leader ? 1 : 0);
  };
  for (std::uint64_t message = 0; message < burst.messages; ++message) {
    std::byte* const source = memory_.data() + message * stride_bytes;
    walk_pattern(burst.bytes, seed(message, leads()), [&](auto offset, auto word, auto length) {
      std::memcpy(source + offset, &word, length);
    });
    // A message that never arrives must not pass by chance, however short it is.
    walk_pattern(burst.bytes, seed(message, !leads()), [&](auto offset, auto word, auto length) {
      word = ~word;
      std::memcpy(source + half_bytes_ + offset, &word, length);
    });
  }

  if (burst.initiator == Initiator::both) expect_signals(1);
  prepare(burst, shape_.queue_pairs, burst.messages, burst.op == RdmaOp::send);
  stream();
  // Only a completion at the target makes plain writes visible there, so each QP ends with one.
  if (burst.op == RdmaOp::write) fence(burst.initiator);

  std::uint64_t wrong = 0;
  const bool receives = posts(burst.initiator, burst.op == RdmaOp::read ? leads() : !leads());
  for (std::uint64_t message = 0; receives && message < burst.messages; ++message) {
    const std::byte* const arrived = memory_.data() + half_bytes_ + message * stride_bytes;
    bool is_right = true;
    walk_pattern(burst.bytes, seed(message, !leads()), [&](auto offset, auto word, auto length) {
      is_right = is_right && std::memcmp(arrived + offset, &word, length) == 0;
    });
    wrong += is_right ? 0 : 1;
  }
  return sum_of_both_ends(wrong);
}

void RdmaTester::fence(Initiator initiator) {
  prepare({RdmaOp::send, 0, initiator, shape_.queue_pairs}, shape_.queue_pairs, 1, true);
  for (std::size_t index = 0; index < busy_qps_; ++index) {
    QpState& qp = qps_[index];
    if (qp.to_send > 0) qp.pair.post({.id = std::uint64_t{index} << kQpShift | ++qp.posted});
  }
  while (!std::ranges::all_of(qps_, &QpState::is_done)) take_completions();
}

}  // namespace ringrun::detail
