// Matches tagged messages with receives. The oldest match wins, so messages never overtake.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "transport/messaging/tagged_request.hpp"
#include "transport/messaging/unexpected.hpp"

namespace ringrun::detail {

constexpr int source_of(const FrameHeader& header) { return static_cast<int>(header.signature); }

class Matcher {
 public:
  explicit Matcher(UnexpectedPool& pool) : pool_(pool) {}
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher();

  void post(TaggedRequest& receive);
  void cancel(TaggedRequest& receive);
  UnexpectedMessage* probe(std::uint64_t context, int source, int tag);
  // Takes a probed message out of matching. The caller then gives it a receive with deliver().
  void extract(UnexpectedMessage& message);
  static void deliver(UnexpectedMessage& message, TaggedRequest& receive);

  // Frees what it has for a communicator that is no longer used, in all spaces.
  void forget(std::uint64_t context);
  bool has_receives() const noexcept { return posted_count_ > 0; }

  // The program's messages that no receive has matched.
  struct Unreceived {
    std::size_t count = 0;
    const UnexpectedMessage* oldest = nullptr;
  };
  Unreceived unreceived() const;

  // Every send and receive ends here. A caller that waits for one of very many gives each a
  // `watch`, and so learns which are done without looking at all.
  void finish(TaggedRequest& request) {
    request.done = true;
    if (request.watch >= 0) [[unlikely]] {
      note_watch(request.watch);
    }
  }
  std::vector<int>& finished_watches() noexcept { return finished_watches_; }

  // For a message that has arrived: claim() gives the receive that it matches. If there is none,
  // keep() adds it to the unexpected messages. `number` counts the messages on its link.
  TaggedRequest* claim(const FrameHeader& header);
  void keep(UnexpectedMessage& message, std::uint64_t number);

  // For a message that its sender may retract. If it is still unexpected, hold() returns it, and
  // until let_go() its context answers no probe and posts no receive.
  UnexpectedMessage* hold(std::uint64_t context, int source, int tag, std::uint64_t number);
  void let_go(std::uint64_t context);

  // The rest is in matcher_interruptions.cpp. A context is that of one space.
  // Ends a request that is in no queue.
  void interrupt(TaggedRequest& request, Interruption why);
  // The same for a receive that was posted, unless it has a message by now.
  void withdraw(TaggedRequest& receive, Interruption why);
  void withdraw_receives_from(int lost_rank);
  // Withdraws the context's receives, and drops its messages from now on.
  void close(std::uint64_t context, Interruption why);
  Interruption why_closed(std::uint64_t context) const;
  bool is_closed(std::uint64_t context) const {
    return !closed_.empty() && closed_.contains(context);
  }
  // A loss, or none, that keeps the context's receives from any source from waiting.
  void set_unacknowledged_loss(std::uint64_t context, Interruption loss);
  Interruption unacknowledged_loss(std::uint64_t context) const;
  void heed_unacknowledged_loss(TaggedRequest& receive, Interruption loss);

 private:
  using FromSource = TagQueue<UnexpectedMessage, &UnexpectedMessage::among_source>;

  // Queues for each source, so that a backlog from one costs the others nothing.
  struct Mailbox {
    RequestQueue& receives_from(int source) {
      if (source >= sources) add_source(source);
      return source == kAny ? posted_for_any : posted[source];
    }
    void add_source(int source);
    // Gives the receive an unexpected message, or defers it.
    bool serves(TaggedRequest& receive);
    UnexpectedMessage* oldest_message(int source, int tag);
    void remove(UnexpectedMessage& message);
    bool is_empty() const;
    std::vector<TaggedRequest*> receives() const;  // posted or deferred

    int sources = 0;  // the length of the two vectors
    std::vector<RequestQueue> posted;
    RequestQueue posted_for_any;
    std::vector<FromSource> unexpected_from;
    TagQueue<UnexpectedMessage, &UnexpectedMessage::among_all> unexpected;
    int held_messages = 0;
    RequestList deferred;
  };

  Mailbox& mailbox(std::uint64_t context);
  void look_up(std::uint64_t context);
  bool unpost(TaggedRequest& receive);  // false if it waits for no message
  void note_watch(int watch);

  UnexpectedPool& pool_;
  std::unordered_map<std::uint64_t, Mailbox> mailboxes_;
  std::pair<const std::uint64_t, Mailbox>* latest_ = nullptr;
  std::size_t posted_count_ = 0;
  std::uint64_t events_ = 0;  // orders receives, and messages, across queues
  std::vector<int> finished_watches_;
  std::unordered_map<std::uint64_t, Interruption> closed_;
  std::unordered_map<std::uint64_t, Interruption> unacknowledged_losses_;
};

}  // namespace ringrun::detail
