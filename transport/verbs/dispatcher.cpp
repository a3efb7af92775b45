#include "transport/verbs/dispatcher.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "transport/verbs/link.hpp"
#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kCompletionBatch = 32;
// A rank that never sleeps must still learn of a failed device, at the price of a system call.
constexpr std::uint32_t kIdlePollsPerEventCheck = 1 << 16;

bool is_failed_shared_receive(const ibv_wc& completion) noexcept {
  return completion.status != IBV_WC_SUCCESS &&
         WorkId::unpack(completion.wr_id).link == WorkId::kAnyLink;
}

// A rank that computes may read the report long after the port has returned.
bool has_gone_down(Device& device) noexcept {
  return device.take_port_loss() && !device.is_active();
}

}  // namespace

Dispatcher::Dispatcher(const Rails& rails, Pool& pool)
    : pool_(pool),
      events_(Descriptor::checked(::epoll_create1(EPOLL_CLOEXEC), "make an epoll set")),
      bell_(Descriptor::checked(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "create an eventfd")) {
  watch(bell_.get());
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    ports_.push_back({rail, rails[rail].device.get(),
                      pool.plan.shares_receives ? &pool.shared_receives[rail] : nullptr});
    ports_.back().completions.resize(kCompletionBatch);
    watch(rails[rail].device->event_descriptor());
  }
}

void Dispatcher::watch(int source) {
  epoll_event event{.events = EPOLLIN};
  if (::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &event) != 0) {
    throw_system_error("watch the RDMA device's events");
  }
}

void Dispatcher::add(std::size_t rail, CompletionQueue& queue) {
  watch(queue.descriptor());
  post([this, rail, &queue] { ports_[rail].queues.push_back(&queue); });
}

void Dispatcher::add(VerbsLink& link) {
  post([this, &link] {
    if (link.index() >= links_.size()) links_.resize(link.index() + 1);
    links_[link.index()] = &link;
    if (const auto area = link.own_area()) pool_.areas.note_holder(*area, link);
  });
}

void Dispatcher::add(const Leg& leg, VerbsLink& link) {
  Port& port = ports_[leg.rail];
  port.by_pair[leg.pair.number()] = &link;
  if (port.is_abandoned) link.break_leg(leg.rail, port.device->latest_trouble(), true);
}

void Dispatcher::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  has_tasks_.store(true, std::memory_order_relaxed);
  if (!has_rung_.exchange(true, std::memory_order_relaxed)) ::eventfd_write(bell_.get(), 1);
}

void Dispatcher::adopt() {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> tasks = std::exchange(tasks_, {});
  has_tasks_.store(false, std::memory_order_relaxed);
  lock.unlock();
  for (const std::function<void()>& task : tasks) task();
}

bool Dispatcher::poll() {
  bool moved = has_tasks_.load(std::memory_order_relaxed);
  if (moved) adopt();
  moved |= !deferred_.empty() && resume_deferred();
  for (Port& port : ports_) moved |= !port.is_abandoned && poll(port);
  if (moved) return true;
  if (has_read_events_ && break_stopped_legs()) return true;
  return ++idle_polls_ % kIdlePollsPerEventCheck == 0 && check_events();
}

inline bool Dispatcher::poll(Port& port) {
  bool moved = false;
  // A completion can add a queue, by way of adopt().
  for (std::size_t queue = 0; queue < port.queues.size(); ++queue) {
    if (port.next == port.end) {
      const int count =
          ibv_poll_cq(port.queues[queue]->get(), kCompletionBatch, port.completions.data());
      if (count < 0) [[unlikely]] {
        port.device->note_failure("its completions cannot be read");
        return check_events();
      }
      port.next = 0;
      port.end = static_cast<std::size_t>(count);
    }
    moved |= port.next < port.end;
    // It is copied, since a link that fails makes the vector grow.
    while (port.next < port.end) dispatch(port, ibv_wc(port.completions[port.next++]));
  }
  return moved;
}

void Dispatcher::arm() {
  for (const Port& port : ports_) {
    if (port.is_abandoned) continue;
    try {
      for (CompletionQueue* queue : port.queues) queue->arm();
    } catch (const Error&) {
      check_events();
      if (!port.is_abandoned) throw;
    }
  }
}

void Dispatcher::disarm() {
  if (has_rung_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    ::eventfd_read(bell_.get(), &count);
    has_rung_.store(false, std::memory_order_relaxed);
  }
  for (const Port& port : ports_) {
    for (CompletionQueue* queue : port.queues) queue->disarm();
  }
  check_events();
}

bool Dispatcher::resume_deferred() {
  bool moved = false;
  for (std::size_t left = deferred_.size(); left > 0; --left) {
    VerbsLink* const link = deferred_.front();
    deferred_.pop_front();
    moved |= link->resume();
  }
  return moved;
}

// A peer may send before the owner has taken the leg, or asked for the link.
void Dispatcher::dispatch(Port& port, const ibv_wc& completion) {
  const WorkId id = WorkId::unpack(completion.wr_id);
  const bool is_shared = id.link == WorkId::kAnyLink;
  VerbsLink* const link = id.is_receive ? link_of_pair(port, completion.qp_num) : links_[id.link];
  if (is_shared && (link == nullptr || completion.status != IBV_WC_SUCCESS)) {
    port.shared_receives->post(id.index);
  }
  if (link != nullptr) link->complete(port.rail, completion);
}

VerbsLink* Dispatcher::link_of_pair(Port& port, std::uint32_t number) {
  auto found = port.by_pair.find(number);
  if (found == port.by_pair.end()) {
    adopt();
    found = port.by_pair.find(number);
  }
  return found == port.by_pair.end() ? nullptr : found->second;
}

// Returns whether a leg broke. A device that fails ends the job only if it is the last.
bool Dispatcher::check_events() {
  has_read_events_ = true;
  bool has_broken = false;
  for (Port& port : ports_) {
    if (port.is_abandoned) continue;
    try {
      port.device->check_events();
    } catch (const Error&) {
      if (std::ranges::count(ports_, false, &Port::is_abandoned) == 1) throw;
      port.is_abandoned = true;
      ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, port.device->event_descriptor(), nullptr);
      for (const CompletionQueue* queue : port.queues) {
        ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, queue->descriptor(), nullptr);
      }
    }
    if (has_gone_down(*port.device) || port.is_abandoned) has_broken |= leave(port);
  }
  return has_broken;
}

bool Dispatcher::leave(Port& port) {
  adopt();
  const std::string why = port.device->latest_trouble();
  bool has_broken = false;
  for (const auto& [number, link] : port.by_pair) {
    has_broken |= port.is_abandoned ? link->break_leg(port.rail, why, true)
                                    : link->leave_rail(port.rail, why);
  }
  return has_broken;
}

// A queue pair that only receives gets no completion when it breaks, since a shared queue is not
// flushed. This waits until no completion is left, as one would tell the cause.
bool Dispatcher::break_stopped_legs() {
  has_read_events_ = false;
  bool has_broken = false;
  for (Port& port : ports_) {
    // Others read a device's events too, when they ask for its trouble or destroy a leg.
    if (port.device->has_failed() && !port.is_abandoned) has_broken |= check_events();
    if (has_gone_down(*port.device)) has_broken |= leave(port);
    for (const std::uint32_t number : port.device->stopped_pairs()) {
      VerbsLink* const link = link_of_pair(port, number);
      has_broken |= link != nullptr && link->break_leg(port.rail, "its queue pair has stopped");
    }
  }
  return has_broken;
}

void Dispatcher::collect_completions(Port& port) noexcept {
  for (const CompletionQueue* queue : port.queues) {
    for (int count = kCompletionBatch; count > 0; port.end += std::max(count, 0)) {
      port.completions.resize(port.end + kCompletionBatch);
      count = ibv_poll_cq(queue->get(), kCompletionBatch, &port.completions[port.end]);
    }
  }
}

// Destruction may discard the pair's completions, so the pair is stopped first, and they are
// polled. Unlike the stop, destruction returns only when the device has let go of all memory.
std::vector<ibv_wc> Dispatcher::destroy(Leg& leg) {
  Port& port = ports_[leg.rail];
  const std::uint32_t number = leg.pair.number();
  if (leg.pair.stop() && port.shared_receives != nullptr) port.device->await_stop(number);
  has_read_events_ = true;
  collect_completions(port);
  {
    // A new pair may get the number at once. Nothing arrives on it before it is posted here.
    const std::lock_guard lock(mutex_);
    leg.pair.close();
    collect_completions(port);
  }
  port.by_pair.erase(number);
  port.device->forget_stop(number);

  std::vector<ibv_wc> own;
  std::size_t kept = port.next;
  for (std::size_t index = port.next; index < port.end; ++index) {
    const ibv_wc completion = port.completions[index];
    if (completion.qp_num == number) {
      own.push_back(completion);
    } else {
      port.completions[kept++] = completion;
    }
  }
  port.end = kept;
  for (const ibv_wc& completion : own) {
    if (!is_failed_shared_receive(completion)) continue;
    port.shared_receives->post(WorkId::unpack(completion.wr_id).index);
  }
  return own;
}

}  // namespace ringrun::detail
