// A rank's link to itself, so that messages to oneself need no rules of their own.
#pragma once

#include <cstring>

#include "transport/messaging/unexpected.hpp"

namespace ringrun::detail {

class LoopbackLink final : public Link {
 public:
  explicit LoopbackLink(UnexpectedPool& pool) : Link(kFrameBytes), pool_(pool) {}
  ~LoopbackLink() override {
    if (reserved_ != nullptr) pool_.give_back(*reserved_);
    pool_.give_back(frames_);
  }

  std::byte* reserve(std::size_t payload_bytes) override {
    if (queued_bytes_ >= kQueueBytes) return nullptr;
    reserved_ = &pool_.take({}, payload_bytes);
    return reserved_->data();
  }

  void commit(const FrameHeader& header, std::size_t payload_bytes) override {
    reserved_->header = header;
    reserved_->bytes = payload_bytes;
    queued_bytes_ += payload_bytes;
    frames_.push(*reserved_);
    reserved_ = nullptr;
    note_news();
  }

  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override {
    std::byte* room = reserve(bytes);
    if (room == nullptr) return false;
    if (bytes > 0) std::memcpy(room, data, bytes);
    commit(header, bytes);
    return true;
  }

  Arrival peek(Frame& frame) override {
    if (frames_.empty()) return Arrival::none;
    frame = {frames_.front()->header, frames_.front()->data(), frames_.front()->bytes};
    return Arrival::frame;
  }

  void release() override {
    queued_bytes_ -= frames_.front()->bytes;
    pool_.give_back(frames_.pop());
  }

  bool moves_directly(const std::byte*, std::size_t) const noexcept override { return false; }
  void recv_into(std::byte*) override {}  // peek() never asks for a place
  bool drained() const noexcept override { return true; }
  void close() noexcept override {}

 private:
  static constexpr std::size_t kFrameBytes = 64 << 10;
  static constexpr std::size_t kQueueBytes = 2 * kFrameBytes;

  UnexpectedPool& pool_;
  UnexpectedMessage* reserved_ = nullptr;
  Queue<UnexpectedMessage> frames_;
  std::size_t queued_bytes_ = 0;
};

}  // namespace ringrun::detail
