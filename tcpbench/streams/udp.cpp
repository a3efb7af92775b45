// The data path over UDP. One system call carries many messages, and with segmentation offload
// (GSO and GRO) one message carries many datagrams through the network stack.
#include <linux/udp.h>  // glibc 2.28 lacks the offload options
#include <netinet/in.h>

#include <algorithm>
#include <array>

#include "tcpbench/protocol/datagram.hpp"
#include "tcpbench/streams/data_stream.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr std::size_t kBatchMessages = 32;
constexpr std::size_t kMostSegments = 64;  // what every kernel with GSO allows
// Small enough to stay in cache, and for its one timestamp to hold for all of it.
constexpr std::size_t kSendBatchBytes = 256 * kKiB;
constexpr std::size_t kReceiveSlotBytes = 64 * kKiB;

// Returns how many datagrams a message may hold.
std::size_t enable_segmentation(int socket, const Parameters& asked) {
  const std::size_t segments = std::min(kMostSegments, kMostUdpBlockBytes / asked.block_bytes);
  const bool enabled = segments > 1 && uses_offload(asked) &&
                       set_option(socket, IPPROTO_UDP, UDP_SEGMENT, asked.block_bytes);
  return enabled ? segments : 1;
}

struct DatagramArrival {
  std::int64_t at_ns = 0;
  std::size_t datagram_bytes = 0;
};

DatagramArrival describe_arrival(mmsghdr& message) {
  DatagramArrival arrival{.datagram_bytes = message.msg_len};
  for (cmsghdr* item = CMSG_FIRSTHDR(&message.msg_hdr); item != nullptr;
       item = CMSG_NXTHDR(&message.msg_hdr, item)) {
    if (item->cmsg_level == IPPROTO_UDP && item->cmsg_type == UDP_GRO) {
      int bytes = 0;
      std::memcpy(&bytes, CMSG_DATA(item), sizeof bytes);
      if (bytes > 0) arrival.datagram_bytes = bytes;
    } else if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS) {
      timespec time{};
      std::memcpy(&time, CMSG_DATA(item), sizeof time);
      arrival.at_ns = time.tv_sec * 1'000'000'000 + time.tv_nsec;
    }
  }
  return arrival;
}

}  // namespace

// Filters and queues treat a batch as one packet, so they drop it whole and loss is less exact. A
// stream therefore uses offload only if its rate needs it.
bool uses_offload(const Parameters& asked) {
  constexpr std::uint64_t kLeastDatagramsPerSecond = 100'000;
  return asked.udp && !asked.no_offload &&
         (asked.bits_per_second == 0 ||
          asked.bits_per_second / (8 * asked.block_bytes) >= kLeastDatagramsPerSecond);
}

void DataStream::send_udp() {
  const std::size_t block_bytes = parameters_.block_bytes;
  std::size_t segments = enable_segmentation(fd(), parameters_);
  fill_payload(kSendBatchBytes);
  std::array<iovec, kBatchMessages> pieces{};
  std::array<mmsghdr, kBatchMessages> messages{};
  std::size_t granted = 0;  // datagrams that the quota has allowed and that are not sent yet
  for (Counters total;;) {
    const std::size_t most_messages =
        std::min(kBatchMessages, kSendBatchBytes / (segments * block_bytes));
    const std::size_t due = pace(total.bytes, most_messages * segments);
    if (granted < due) {
      granted += (quota_.take((due - granted) * block_bytes) + block_bytes - 1) / block_bytes;
    }
    const std::size_t datagrams = std::min(due, granted);
    if (datagrams == 0) return;

    DatagramHeader header{static_cast<std::int64_t>(now_seconds() * 1e6)};
    for (std::size_t index = 0; index < datagrams; ++index) {
      header.sequence = total.packets + 1 + index;
      header.write(buffer_.data() + index * block_bytes, parameters_.wide_sequence);
    }
    unsigned count = 0;
    for (std::size_t first = 0; first < datagrams; first += segments, ++count) {
      pieces[count] = {buffer_.data() + first * block_bytes,
                       std::min(segments, datagrams - first) * block_bytes};
      messages[count].msg_hdr = {.msg_iov = &pieces[count], .msg_iovlen = 1};
    }

    int sent = ::sendmmsg(fd(), messages.data(), count, 0);
    if (sent < 0 && (errno == EPERM || errno == ENOBUFS)) sent = 1;  // dropped on this host: loss
    if (sent < 0 && segments > 1 && (errno == EINVAL || errno == EIO || errno == EMSGSIZE)) {
      // The datagrams exceed the path's MTU, or the device computes no checksums.
      set_option(fd(), IPPROTO_UDP, UDP_SEGMENT, 0);
      segments = 1;
    } else if (sent < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNREFUSED) {
      throw_system_error("send datagrams", errno == EMSGSIZE ? "give a smaller -l" : "");
    }
    if (sent <= 0) continue;
    const std::size_t gone = std::min(datagrams, sent * segments);
    granted -= gone;
    total.packets += static_cast<std::int64_t>(gone);
    total.bytes += static_cast<std::int64_t>(gone * block_bytes);
    const std::lock_guard lock(mutex_);
    progress_.counters = total;
  }
}

void DataStream::receive_udp() {
  struct alignas(cmsghdr) Details {
    std::byte bytes[CMSG_SPACE(sizeof(timespec)) + CMSG_SPACE(sizeof(int))];
  };
  if (uses_offload(parameters_)) set_option(fd(), IPPROTO_UDP, UDP_GRO, 1);
  // The kernel's time of arrival, since a batch is read all at once.
  set_option(fd(), SOL_SOCKET, SO_TIMESTAMPNS, 1);
  buffer_ = Mapping::anonymous(kBatchMessages * kReceiveSlotBytes);
  std::array<iovec, kBatchMessages> slots{};
  std::array<Details, kBatchMessages> details{};
  std::array<mmsghdr, kBatchMessages> messages{};
  DatagramCounter counter(parameters_.wide_sequence);
  for (int used = kBatchMessages;;) {
    for (int index = 0; index < used; ++index) {
      slots[index] = {buffer_.data() + index * kReceiveSlotBytes, kReceiveSlotBytes};
      messages[index].msg_hdr = {.msg_iov = &slots[index],
                                 .msg_iovlen = 1,
                                 .msg_control = &details[index],
                                 .msg_controllen = sizeof(Details)};
    }
    const bool stopping = stop_.raised();
    used = ::recvmmsg(fd(), messages.data(), kBatchMessages,
                      stopping ? MSG_DONTWAIT : MSG_WAITFORONE, nullptr);
    if (used < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNREFUSED) {
      throw_system_error("receive datagrams");
    }
    if (used < 0 && stopping) return;
    const Counters before = counter.counters();
    for (int index = 0; index < used; ++index) {
      const DatagramArrival arrival = describe_arrival(messages[index]);
      const std::byte* slot = buffer_.data() + index * kReceiveSlotBytes;
      const std::size_t bytes = messages[index].msg_len;
      for (std::size_t at = 0; at < bytes; at += arrival.datagram_bytes) {
        counter.count(slot + at, std::min(arrival.datagram_bytes, bytes - at), arrival.at_ns);
      }
    }
    if (counter.counters().bytes == before.bytes && !stopping) continue;
    // Lost datagrams spend the quota too, or a counted test on a lossy link might never end.
    const std::size_t passed = counter.counters().packets - before.packets;
    if (!count_received(counter.counters(), passed * parameters_.block_bytes)) return;
  }
}

}  // namespace ringrun::detail::tcpbench
