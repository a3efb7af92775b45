// What a rank sends its daemon about a stack: one packet, on a connection of its own. It is a
// StackNote, and then Python's frames, each ended by a NUL.
//
// A signal handler sends it, so it bypasses the control thread and its channel. The daemon knows
// the rank by the connection's process.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ringrun::detail::control {

inline constexpr std::size_t kMostPythonBytes = 32 << 10;

// In DWARF's numbering.
struct Registers {
#if defined(__x86_64__)
  static constexpr int kCount = 16, kStackPointer = 7;
#elif defined(__aarch64__)
  static constexpr int kCount = 32, kStackPointer = 31;
#else
  static constexpr int kCount = 1, kStackPointer = 0;  // no stack is unwound
#endif

  std::array<std::uint64_t, kCount> general{};
  std::uint64_t program_counter = 0;
};

struct StackNote {
  std::uint64_t has_crashed = 0;
  Registers registers{};  // at the fault
};

// Of the daemon's socket for these notes.
struct StackAddress {
  StackAddress() = default;
  explicit StackAddress(const std::string& host_socket_name);

  sockaddr_un name{};
  socklen_t bytes = 0;
};

// Returns once the daemon is done with it, or should be. It is safe in a signal handler.
void send_stack_note(const StackAddress& daemon, const StackNote& note,
                     std::string_view python_frames) noexcept;

}  // namespace ringrun::detail::control
