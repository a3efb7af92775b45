#include "runtime/control/relay/rank_server.hpp"

#include <nlohmann/json.hpp>

#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {

RankServer::RankServer(asio::io_context& io, RelaySettings settings)
    : channels_(settings.ranks.size()),
      relay_(io, std::move(settings),
             {.send =
                  [this](int place, const nlohmann::json& message, std::string_view bytes) {
                    if (channels_[place]) channels_[place]->send(message, bytes);
                  },
              .send_table = std::bind_front(&RankServer::send_table, this)}) {}

void RankServer::adopt(std::unique_ptr<Channel> channel, bool is_on_loopback) {
  const auto pending = pending_.insert(pending_.end(), std::move(channel));
  (*pending)->start(
      [this, pending, is_on_loopback](const nlohmann::json& join, std::string_view) {
        take_join(pending, join, is_on_loopback);
      },
      [this, pending](const ChannelEnd&) { pending_.erase(pending); });
}

// A process that is refused does not end the job: it may be some rank's child.
void RankServer::take_join(Channels::iterator pending, const nlohmann::json& join,
                           bool is_on_loopback) {
  const std::uint32_t rank = (*pending)->dialler().index;
  if (const auto refusal = relay_.refusal(rank, join)) {
    (*pending)->send(write_verdict({*refusal, 2, Fault::invalid_argument}));
    return;
  }
  const int place = relay_.place_of(rank).value_or(0);
  channels_[place] = std::move(*pending);
  pending_.erase(pending);
  channels_[place]->start(std::bind_front(&Relay::take_from_rank, &relay_, place),
                          [this, place](const ChannelEnd&) {
                            channels_[place].reset();
                            relay_.lose_rank(place);
                          });
  relay_.admit(place, join, is_on_loopback);
}

// The ranks of this host map one copy of a table that is longer than a page or so.
void RankServer::send_table(const nlohmann::json& message, std::string_view table) {
  constexpr std::size_t kMostCopiedBytes = 4096;
  std::shared_ptr<const Descriptor> file;
  for (const std::unique_ptr<Channel>& channel : channels_) {
    if (!channel) continue;
    if (table.size() <= kMostCopiedBytes || !channel->carries_files()) {
      channel->send(message, table);
      continue;
    }
    if (!file) file = std::make_shared<Descriptor>(make_sealed_file("ringrun-table", table));
    channel->send_with_file(message, file);
  }
}

Channel* RankServer::channel_of(std::uint32_t rank) const {
  const std::optional<int> place = relay_.place_of(rank);
  return place ? channels_[*place].get() : nullptr;
}

void RankServer::resume(std::uint32_t rank, std::unique_ptr<SocketStream> stream) {
  if (Channel* joined = channel_of(rank)) return joined->resume(std::move(stream));
  for (const std::unique_ptr<Channel>& channel : pending_) {
    if (channel->dialler().index == rank) return channel->resume(std::move(stream));
  }
  Channel::turn_away(std::move(stream));
}

bool RankServer::drain(std::chrono::milliseconds timeout) noexcept {
  const auto deadline = Clock::now() + timeout;
  bool is_drained = true;
  for (const auto& channel : channels_) {
    if (!channel) continue;
    is_drained &=
        channel->flush(std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()));
  }
  return is_drained;
}

}  // namespace ringrun::detail::control
