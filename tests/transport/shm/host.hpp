// The ranks of one host in one process. They send numbered frames, and check those that they get.
#pragma once

#include <poll.h>
#include <sys/stat.h>

#include <map>

#include "tests/transport/party.hpp"
#include "transport/shm/transport.hpp"

namespace ringrun::detail::conformance {

// One thread at a time uses a rank.
class LocalRank {
 public:
  LocalRank(const Descriptor& file, int ranks, int rank)
      : transport(Segment(Descriptor(::dup(file.get())), ranks), rank, Doorbell(),
                  Protocol::automatic),
        rank_(rank) {
    transport.on_new_sender([this](int sender) { link(sender); });
  }

  Link& link(int peer) { return end(peer).link; }
  std::size_t sent_to(int peer) { return end(peer).sent; }
  std::size_t received_from(int peer) { return end(peer).received; }

  // The first half of a send. Until finish_send(), the rank is in the middle of a write.
  bool begin_send(int peer, std::size_t bytes) {
    std::byte* const room = link(peer).reserve(bytes);
    if (room != nullptr) Pattern::fill(room, bytes, end(peer).sent, rank_);
    return room != nullptr;
  }
  void finish_send(int peer, std::size_t bytes) {
    link(peer).commit(header_for(end(peer).sent++, bytes), bytes);
    transport.flush();
  }
  bool send(int peer, std::size_t bytes) {
    if (!begin_send(peer, bytes)) return false;
    finish_send(peer, bytes);
    return true;
  }
  // From the shared heap. Returns whether that was a zero-copy send.
  bool send_block(int peer, std::byte* block, std::size_t bytes) {
    if (!link(peer).moves_directly(block, bytes)) return false;
    Pattern::fill(block, bytes, end(peer).sent, rank_);
    return link(peer).send_from(header_for(end(peer).sent++, bytes), block, bytes);
  }
  // Returns how many frames went.
  std::size_t flood(int peer, std::size_t bytes) {
    std::size_t frames = 0;
    while (send(peer, bytes)) ++frames;
    return frames;
  }

  // One poll, after which it takes the frames of the links that had news. Returns how many.
  std::size_t receive() {
    std::size_t frames = 0;
    transport.poll();
    ends_with_news_.visit<End>([&](End& from) {
      for (Frame frame{}; from.link.peek(frame) == Arrival::frame; ++frames) {
        const FrameHeader header = header_for(from.received, frame.payload_bytes);
        expect(std::memcmp(&frame.header, &header, sizeof header) == 0, "frames keep their order");
        expect(Pattern::matches(frame.payload, frame.payload_bytes, from.received++, from.peer),
               "payloads arrive unchanged");
        from.link.release();
      }
      return false;
    });
    transport.flush();
    return frames;
  }

  bool is_woken(int timeout_ms = 0) const {
    pollfd doorbell{transport.descriptor(), POLLIN, 0};
    return ::poll(&doorbell, 1, timeout_ms) > 0;
  }

  ShmTransport transport;

 private:
  struct End : ActiveList::Member {
    End(ActiveList& list, Link& to_peer, int rank) : Member(list), link(to_peer), peer(rank) {
      link.report_news_to(*this);
    }
    Link& link;
    int peer;
    std::size_t sent = 0;
    std::size_t received = 0;
  };

  End& end(int peer) {
    return ends_.try_emplace(peer, ends_with_news_, transport.link(peer, peer), peer).first->second;
  }

  int rank_;
  ActiveList ends_with_news_;
  std::map<int, End> ends_;
};

class LocalRanks {
 public:
  explicit LocalRanks(int count) {
    for (int rank = 0; rank < count; ++rank) ranks_.emplace_back(file_, count, rank);
  }

  LocalRank& operator[](int rank) { return ranks_[rank]; }
  int size() const { return static_cast<int>(ranks_.size()); }

  std::size_t shared_bytes() const {
    struct stat status {};
    ::fstat(file_.get(), &status);
    return status.st_blocks * 512;
  }

 private:
  Descriptor file_ = Segment::create_file();
  std::deque<LocalRank> ranks_;
};

}  // namespace ringrun::detail::conformance
