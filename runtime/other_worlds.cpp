// Who the processes of other worlds are, and the links to them.
#include "runtime/other_worlds.hpp"

#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "runtime/control/wire/outages.hpp"
#include "runtime/worlds/porter.hpp"
#include "transport/tcp/link.hpp"

namespace ringrun::detail {
namespace {

// A broken link is held this long. If the process died in this job, its launcher's verdict comes
// meanwhile. If it had left MPI_Comm_disconnect, this rank leaves it too.
constexpr std::chrono::seconds kLossDelay{3};

}  // namespace

OtherWorlds::OtherWorlds(Runtime& runtime, Wiring& wiring)
    : runtime_(runtime),
      wiring_(wiring),
      world_size_(runtime.session().size()),
      world_(runtime.session().world()),
      own_card_{.id = {world_.id, runtime.session().rank()},
                .job = job_number_of(world_.key),
                .world_number = world_.number,
                .host_number = wiring.host_of(runtime.session().rank()),
                .host = runtime.session().host_name(runtime.session().rank())},
      engine_settings_{.reproducible = runtime.options().reproducible,
                       .is_over_tcp = [](int) { return true; }} {
  engine_settings_.warn_of_types = [&runtime](const std::string& warning) {
    runtime.session().warn_once("types of a collective", warning);
  };
  porter_ = std::make_unique<Porter>(runtime.options().port_range,
                                     control::whole_seconds(runtime.options().host_timeout_seconds),
                                     [this](const auto& error) {
                                       post_news([text = std::string(error.what())](Messenger&) {
                                         throw Error(Fault::system, text);
                                       });
                                     });
  wiring.reach_outsiders_through(*this);
}

OtherWorlds::~OtherWorlds() = default;

const Card& OtherWorlds::own_card() {
  if (own_card_.door.ticket.port != 0) return own_card_;
  const Door::Events events{
      .on_linked =
          [this](const ProcessId& id, Descriptor socket) {
            post_news([this, id, held = std::make_shared<Descriptor>(std::move(socket))](
                          Messenger& messenger) { adopt(messenger, id, std::move(*held)); });
          },
      .on_unreachable =
          [this](const ProcessId& id, const std::string& reason) {
            const News failure = [this, id, reason](Messenger&) {
              throw Error(Fault::peer_failed,
                          fmt::format("cannot connect to rank {} ({})", number_of(id), reason),
                          "check that it has not finalized, and that no firewall is in the way",
                          number_of(id));
            };
            porter_->post_after(kLossDelay, [this, failure] { post_news(failure); });
          }};
  const control::Answer answer = await("", [this, events, id = own_card_.id](const auto& reply) {
    std::optional<Door>& door = porter_->door();
    const Options& options = runtime_.options();
    if (!door)
      door.emplace(porter_->io(), id, options.port_range, options.interface,
                   control::whole_seconds(options.host_timeout_seconds), events);
    reply(control::Answer::grant(door->contact().to_text()));
  });
  if (!answer.is_granted) throw Error(Fault::system, answer.text);
  own_card_.door = Contact::from_text(answer.text);
  return own_card_;
}

int OtherWorlds::number_of(const ProcessId& id) {
  if (id.world == own_card_.id.world && id.rank < world_size_) return id.rank;
  const auto [entry, is_new] =
      numbers_.try_emplace(id, world_size_ + static_cast<int>(outsiders_.size()));
  if (!is_new) return entry->second;
  outsiders_.push_back({.card = {.id = id}});
  runtime_.messenger().add_ranks(1);
  runtime_.journal().name_outsider(entry->second, fmt::format("rank {} of another world", id.rank));
  return entry->second;
}

int OtherWorlds::add(const Card& card) {
  const int process = number_of(card.id);
  if (process < world_size_) return process;
  outsider(process).card = card;
  outsider(process).host =
      hosts_.try_emplace({card.id.world, card.host_number}, process).first->second;
  const std::string world =
      card.job == own_card_.job ? fmt::format("world {}", card.world_number) : "another job";
  runtime_.journal().name_outsider(
      process, fmt::format("rank {} of {} ({})", card.id.rank, world, card.host));
  return process;
}

ProcessId OtherWorlds::id_of(int process) const {
  return process < world_size_ ? ProcessId{own_card_.id.world, process} : outsider(process).card.id;
}

bool OtherWorlds::is_in_this_job(int process) const {
  return process < world_size_ || outsider(process).card.job == own_card_.job;
}

std::uint64_t OtherWorlds::hash_of(int process) const {
  const ProcessId id = id_of(process);
  return mix(id.world, id.rank);
}

bool OtherWorlds::precedes(int process, int other) const {
  const auto place = [this](int number) {
    const Card& card = number < world_size_ ? own_card_ : outsider(number).card;
    return std::pair(card.world_number, id_of(number));
  };
  return place(process) < place(other);
}

std::uint64_t OtherWorlds::draw_context(std::uint32_t proposal) const noexcept {
  return mix(hash_of(own_card_.id.rank), proposal) % kDrawnContextBit | kDrawnContextBit;
}

std::uint64_t OtherWorlds::derive_context(const std::vector<int>& members, std::uint64_t key) {
  for (const int member : members) key = mix(key, hash_of(member));
  return mix(key, ++derivations_[key]) % kDrawnContextBit | kDrawnContextBit;
}

void OtherWorlds::connect(Messenger& /*messenger*/, int process) {
  porter_->post([this, card = outsider(process).card] {
    if (std::optional<Door>& door = porter_->door()) door->dial(card.id, card.door);
  });
}

void OtherWorlds::post_news(News news) {
  {
    const std::lock_guard lock(mutex_);
    news_.push_back(std::move(news));
  }
  wiring_.note_news();
}

void OtherWorlds::poll(Messenger& messenger) {
  std::unique_lock lock(mutex_);
  const std::vector<News> all = std::exchange(news_, {});
  lock.unlock();
  for (const News& news : all) news(messenger);
}

void OtherWorlds::adopt(Messenger& messenger, const ProcessId& id, Descriptor socket) {
  if (!tcp_) messenger.add_transport(*(tcp_ = std::make_unique<TcpTransport>(Protocol::automatic)));
  const int process = number_of(id);
  auto& link = static_cast<TcpLink&>(tcp_->adopt(std::move(socket), process));
  link.let_peer_leave([this, process](const std::string& failure) {
    post_news([this, process, failure](Messenger& owner) { retire(owner, process, failure); });
  });
  outsider(process).link = &link;
  messenger.attach(process, link, kTcpLimits);
}

void OtherWorlds::retire(Messenger& messenger, int process, const std::string& failure) {
  tcp_->retire(*std::exchange(outsider(process).link, nullptr));
  messenger.retire(process);
  if (failure.empty()) return;
  const News loss = [this, process, failure](Messenger&) {
    if (is_leaving_ || !runtime_.is_connected_to(process)) return;
    throw Error(Fault::peer_failed,
                fmt::format("rank {} has gone without disconnecting or finalizing (the TCP "
                            "connection broke: {})",
                            process, failure),
                {}, process);
  };
  porter_->post_after(kLossDelay, [this, loss] { post_news(loss); });
}

// To close a socket that has unread input discards its unsent output, so the other host must have
// all of it first. No event tells of that, and so this looks every millisecond.
void OtherWorlds::say_goodbye() {
  std::vector<int> remaining(outsiders_.size());
  std::iota(remaining.begin(), remaining.end(), world_size_);
  const auto is_done = [this](int process) {
    TcpLink* link = outsider(process).link;
    return link == nullptr ||
           (runtime_.messenger().peer(process).is_flushed() && link->say_goodbye());
  };
  const auto since = std::chrono::steady_clock::now();
  for (;;) {
    runtime_.loop().step();
    std::erase_if(remaining, is_done);
    if (remaining.empty()) return runtime_.journal().set_wait(std::nullopt);
    runtime_.journal().set_wait(Wait{.since = since, .call = "finalize", .peers = remaining});
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void OtherWorlds::take_leave() {
  is_leaving_ = true;
  say_goodbye();
  if (has_own_launcher_)
    ask({.service = control::Service::finish}, "the processes that it spawned");
}

}  // namespace ringrun::detail
