#include "bindings/mpi/rma/responder.hpp"

#include "bindings/mpi/rma/runs.hpp"

namespace ringrun::detail::mpi::rma {

Responder::Answer& Responder::queue(const FrameHeader& header, const std::byte* data,
                                    std::size_t bytes) {
  chores_.schedule(*this);
  answers_.push_back({header, data, bytes, {}, {}});
  return answers_.back();
}

void Responder::send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) {
  constexpr std::size_t kCopiedAtOnceBytes = 4096;
  if (bytes <= kCopiedAtOnceBytes) {
    send(header, bytes, [&](std::byte* payload) { copy_data(payload, data, bytes); });
  } else {
    queue(header, data, bytes);
  }
  advance();
}

void Responder::send_from(const FrameHeader& header, std::unique_ptr<gpu::Download> download) {
  queue(header, nullptr, header.length_bytes).download = std::move(download);
  advance();
}

std::byte* Responder::landing(std::size_t bytes) {
  if (landing_.size() < bytes) landing_.resize(bytes);
  return landing_.data();
}

bool Responder::send_frame(Answer& answer, Link& link) const {
  std::size_t bytes = 0;
  if (lends_memory_ && answer.copy.empty() && !answer.download && answer.unsent_bytes > 0) {
    bytes = send_part(link, answer.header, answer.next, answer.unsent_bytes);
    if (bytes == 0) return false;
  } else {
    bytes = std::min(answer.unsent_bytes, link.max_frame_bytes());
    std::byte* const payload = link.reserve(bytes);
    if (payload == nullptr) return false;
    if (answer.download) {
      answer.download->read(answer.downloaded_bytes, payload, bytes);
    } else {
      copy_data(payload, answer.next, bytes);
    }
    if (bytes > 0) answer.header.length_bytes = bytes;
    link.commit(answer.header, bytes);
  }
  if (answer.download) {
    answer.downloaded_bytes += bytes;
  } else {
    answer.next += bytes;
  }
  answer.unsent_bytes -= bytes;
  return true;
}

bool Responder::advance() {
  if (peer_.is_lost()) answers_.clear();
  while (!answers_.empty() && send_frame(answers_.front(), *peer_.link())) {
    if (answers_.front().unsent_bytes == 0) answers_.pop_front();
    peer_.note_movement();
  }
  return !answers_.empty();
}

}  // namespace ringrun::detail::mpi::rma
