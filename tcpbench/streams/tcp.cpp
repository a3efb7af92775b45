// The data path over TCP.
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "tcpbench/streams/data_stream.hpp"

namespace ringrun::detail::tcpbench {

// For a call that moved no bytes.
bool DataStream::should_retry(ssize_t result) {
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return !stop_.raised();
  if (result < 0 && errno != EPIPE && errno != ECONNRESET) throw_system_error("move the data");
  const std::lock_guard lock(mutex_);
  progress_.closed_by_peer = true;
  return false;
}

bool DataStream::write_fully(std::size_t bytes, int file) {
  for (std::size_t done = 0; done < bytes;) {
    auto offset = static_cast<off_t>(done);
    const ssize_t sent = file >= 0 ? ::sendfile(fd(), file, &offset, bytes - done)
                                   : ::send(fd(), buffer_.data() + done, bytes - done, 0);
    if (sent <= 0) {
      if (!should_retry(sent)) return false;
      continue;
    }
    done += sent;
    const std::lock_guard lock(mutex_);
    if (sending_) progress_.counters.bytes += sent;
    if (done < bytes && stop_.raised()) return false;
  }
  return true;
}

bool DataStream::read_fully(std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t got = ::recv(fd(), buffer_.data() + done, bytes - done, 0);
    if (got > 0) done += got;
    if (got <= 0 && !should_retry(got)) return false;
  }
  return true;
}

void DataStream::send_tcp() {
  const std::size_t block_bytes = parameters_.block_bytes;
  fill_payload(block_bytes);
  Descriptor file;
  if (parameters_.zero_copy) {
    file = Descriptor::checked(::memfd_create("tcpbench", MFD_CLOEXEC), "make the file for -Z");
    if (::write(file.get(), buffer_.data(), block_bytes) != static_cast<ssize_t>(block_bytes)) {
      throw_system_error("fill the file for -Z");
    }
  }
  for (std::int64_t sent_bytes = 0; pace(sent_bytes, 1) != 0;) {
    const std::size_t bytes = quota_.take(block_bytes);
    if (bytes == 0 || !write_fully(bytes, file.get())) return;
    sent_bytes += static_cast<std::int64_t>(bytes);
  }
}

void DataStream::receive_tcp() {
  // TCP keeps no boundaries, so the size of the sender's writes need not limit the reads.
  constexpr std::size_t kReadBytes = 512 * kKiB;
  // On a fast link, waking for each segment costs both ends more than the copy does. On a slow one,
  // waiting for this much would blur the intervals. It would also delay the end of -n or -k.
  constexpr int kWakeBytes = 256 * kKiB;
  constexpr double kFastBytesPerSecond = 250e6;
  bool may_wake_less = parameters_.quota_bytes() == 0 && parameters_.window_bytes == 0;
  buffer_ = Mapping::anonymous(kReadBytes);
  for (Counters total;;) {
    const ssize_t got = ::recv(fd(), buffer_.data(), buffer_.size(), 0);
    if (got > 0) total.bytes += got;
    if (got > 0 ? !count_received(total, got) : !should_retry(got)) return;
    if (may_wake_less && total.bytes > 16 * kWakeBytes &&
        static_cast<double>(total.bytes) > kFastBytesPerSecond * (now_seconds() - started_at_)) {
      set_option(fd(), SOL_SOCKET, SO_RCVLOWAT, kWakeBytes);
      may_wake_less = false;
    }
  }
}

void DataStream::time_round_trips() {
  constexpr std::size_t kMostSamples = 1'000'000;
  const std::size_t bytes = parameters_.block_bytes;
  fill_payload(bytes);
  while (!stop_.raised() && quota_.take(bytes) != 0) {
    const double sent_at = now_seconds();
    if (!write_fully(bytes) || !read_fully(bytes)) return;
    if (sent_at >= started_at_ + parameters_.omit_seconds &&
        round_trip_seconds_.size() < kMostSamples) {
      round_trip_seconds_.push_back(now_seconds() - sent_at);
    }
  }
}

void DataStream::echo() {
  const std::size_t bytes = parameters_.block_bytes;
  buffer_ = Mapping::anonymous(bytes);
  for (Counters total; read_fully(bytes) && write_fully(bytes);) {
    total.bytes += static_cast<std::int64_t>(bytes);
    if (!count_received(total, bytes)) return;
  }
}

}  // namespace ringrun::detail::tcpbench
