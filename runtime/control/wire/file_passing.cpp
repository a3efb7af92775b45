#include "runtime/control/wire/file_passing.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace ringrun::detail::control {
namespace {

// Points into itself, and so cannot be copied.
struct FileMessage {
  FileMessage(const char* bytes, std::size_t count) : data{const_cast<char*>(bytes), count} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    // Without padding, in which the kernel would put a second descriptor.
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }
  FileMessage(const FileMessage&) = delete;
  FileMessage& operator=(const FileMessage&) = delete;

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

ssize_t send_with_file(int socket, std::string_view bytes, const Descriptor& file) {
  FileMessage message(bytes.data(), bytes.size());
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  return ::sendmsg(socket, &message.header, MSG_NOSIGNAL);
}

ssize_t receive_with_file(int socket, std::span<char> into, Descriptor& file) {
  FileMessage message(into.data(), into.size());
  const ssize_t got = ::recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC);
  const cmsghdr* rights = got < 0 ? nullptr : CMSG_FIRSTHDR(&message.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
      rights->cmsg_len == CMSG_LEN(sizeof(int))) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    file.reset(number);
  }
  return got;
}

}  // namespace ringrun::detail::control
