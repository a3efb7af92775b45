// A rank's dealings with the processes of other worlds: those that it spawned, that spawned it, or
// that it met at a port. A rank that has none never makes this object. docs/spawn.md has the
// design.
//
// Wherever a "world rank" is wanted, such a process has a number from the world's size up. That
// number means nothing to any other process.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/runtime.hpp"
#include "runtime/worlds/card.hpp"

namespace ringrun::detail {

class Porter;
class TcpLink;

// All calls need the engine's lock. Those that give an Answer wait and make progress meanwhile, and
// throw only if the job fails.
class OtherWorlds final : public Connector {
 public:
  OtherWorlds(Runtime& runtime, Wiring& wiring);
  ~OtherWorlds() override;

  // From the first call on, this process listens for those that get its card.
  const Card& own_card();
  const control::JobKey& job_key() const noexcept { return world_.key; }

  int add(const Card& card);  // returns its number, which may be a rank of this world
  // These take any number that add() gave, and any rank of this world.
  bool is_in_this_job(int process) const;
  // An order that all processes agree on, in which parents come first.
  bool precedes(int process, int other) const;
  int host_of(int process) const { return outsider(process).host; }  // but not for a rank

  // One that no process of any world has proposed, bar a chance of one in 2^58.
  std::uint64_t draw_context(std::uint32_t proposal) const noexcept;
  // One that all `members` arrive at without a message, since each counts its calls with them.
  std::uint64_t derive_context(const std::vector<int>& members, std::uint64_t key);
  // For communicators that span worlds, whose ranks must choose alike whatever their options.
  const EngineSettings& engine_settings() const noexcept { return engine_settings_; }

  // See Ports. `awaited` says for whom a verdict finds this rank waiting.
  control::Answer open_port();
  control::Answer close_port(const std::string& name);
  control::Answer accept(const std::string& name, const std::string& greeting,
                         const std::string& awaited);
  control::Answer connect(const std::string& name, const std::string& greeting,
                          double timeout_seconds);
  // Waits until the program's own socket is readable, or else writable.
  control::Answer await_socket(int socket, bool to_read, const std::string& awaited);
  // Of the launcher, if need be one that this process starts.
  control::Answer ask(const control::ServiceRequest& request, const std::string& awaited);

  // For finalize. Returns when the other worlds have all that was sent to them, and those of this
  // process's own launcher have ended.
  void take_leave();

  void connect(Messenger& messenger, int process) override;
  void poll(Messenger& messenger) override;

 private:
  struct Outsider {
    Card card;  // only its id, while it has dialled and its card is yet to come
    int host = 0;
    TcpLink* link = nullptr;  // while it is up
  };

  using News = std::function<void(Messenger& messenger)>;
  using Start = std::function<void(const control::Reply& reply)>;

  const Outsider& outsider(int process) const { return outsiders_.at(process - world_size_); }
  Outsider& outsider(int process) { return outsiders_.at(process - world_size_); }
  int number_of(const ProcessId& id);
  ProcessId id_of(int process) const;
  std::uint64_t hash_of(int process) const;

  void post_news(News news);  // from any thread
  void adopt(Messenger& messenger, const ProcessId& id, Descriptor socket);
  void retire(Messenger& messenger, int process, const std::string& failure);
  void say_goodbye();
  // Runs `start` on the porter's thread, and waits for its reply. An exception from it is a
  // refusal.
  control::Answer await(const std::string& awaited, Start start);

  Runtime& runtime_;
  Wiring& wiring_;
  const int world_size_;
  const World world_;
  Card own_card_;
  EngineSettings engine_settings_;
  std::deque<Outsider> outsiders_;  // by number, less the world's size
  std::map<ProcessId, int> numbers_;
  std::map<std::pair<std::uint64_t, int>, int> hosts_;  // by world, and number there
  std::map<std::uint64_t, std::uint64_t> derivations_;  // how many, by digest of members and key
  std::unique_ptr<TcpTransport> tcp_;
  bool has_own_launcher_ = false;
  bool is_leaving_ = false;

  std::mutex mutex_;  // for the news
  std::vector<News> news_;
  std::unique_ptr<Porter> porter_;  // last, since it uses the rest
};

}  // namespace ringrun::detail
