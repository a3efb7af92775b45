// A target's answers to one origin, for all windows, in the order of their requests.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "bindings/mpi/rma/chore.hpp"
#include "bindings/mpi/rma/protocol.hpp"
#include "gpu/pipeline.hpp"

namespace ringrun::detail::mpi::rma {

class Responder final : public Chore {
 public:
  // Without `lends_memory`, the link never reads a window after the call that gave it the bytes.
  Responder(Peer& peer, Chores& chores, bool lends_memory)
      : peer_(peer), chores_(chores), lends_memory_(lends_memory) {}

  // `fill` writes the payload, now.
  template <typename Fill>
  void send(FrameHeader header, std::size_t payload_bytes, Fill fill) {
    Link& link = *peer_.link();
    if (answers_.empty() && payload_bytes <= link.max_frame_bytes()) {
      if (std::byte* const payload = link.reserve(payload_bytes)) {
        fill_or_refuse(header, payload, fill);
        link.commit(header, payload_bytes);
        return peer_.note_movement();
      }
    }
    Answer& answer = queue(header, nullptr, payload_bytes);
    answer.copy.resize(payload_bytes);
    answer.next = answer.copy.data();
    fill_or_refuse(answer.header, answer.copy.data(), fill);
  }
  void send(const FrameHeader& header) {
    send(header, 0, [](std::byte* /*payload*/) {});
  }
  // Reads the bytes as the link takes them.
  void send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes);
  // The same for GPU memory. The header has the length.
  void send_from(const FrameHeader& header, std::unique_ptr<gpu::Download> download);

  // For a frame of this origin's that is too long for the link's own buffer.
  std::byte* landing(std::size_t bytes);

  bool advance() override;

 private:
  struct Answer {
    FrameHeader header;
    const std::byte* next;
    std::size_t unsent_bytes;
    std::vector<std::byte> copy;
    std::unique_ptr<gpu::Download> download;  // in place of `next`
    std::size_t downloaded_bytes = 0;
  };

  template <typename Fill>
  static void fill_or_refuse(FrameHeader& header, std::byte* payload, Fill& fill) {
    try {
      fill(payload);
    } catch (const Interrupted& error) {
      refuse_update(header, error.culprit());
    }
  }
  Answer& queue(const FrameHeader& header, const std::byte* data, std::size_t bytes);
  bool send_frame(Answer& answer, Link& link) const;

  Peer& peer_;
  Chores& chores_;
  const bool lends_memory_;
  std::deque<Answer> answers_;
  std::vector<std::byte> landing_;
};

}  // namespace ringrun::detail::mpi::rma
