// Takes the active messages of all this rank's windows: it applies requests where they arrive, and
// hands answers to their channels. It is used under the engine's lock.
#pragma once

#include <unordered_map>
#include <vector>

#include "bindings/mpi/rma/device_target.hpp"
#include "bindings/mpi/rma/responder.hpp"
#include "bindings/mpi/rma/window.hpp"
#include "transport/messaging/window_handler.hpp"

namespace ringrun::detail::mpi::rma {

class Service final : public WindowHandler {
 public:
  // Made on first use. The messenger owns it.
  static Service& of(Runtime& runtime);
  explicit Service(Runtime& runtime);

  // Before any other member can know of the window.
  void add(Window& window) { windows_.emplace(window.context, &window); }
  void remove(Window& window) noexcept;
  Chores& chores() { return chores_; }

  void take(Peer& peer, const Frame& frame, Arrival arrival) override;

 private:
  Responder& responder_of(Peer& peer);
  std::byte* place_of(Window& window, const Frame& frame, Peer& peer);
  void access(Window& window, const Frame& frame, Peer& peer);
  void access_on_host(Window& window, const FrameHeader& header, const Piece& piece,
                      const std::byte* data, Peer& peer);
  void access_on_gpu(Window& window, const FrameHeader& header, const Piece& piece,
                     const std::byte* data, Peer& peer, const gpu::Allocation& allocation);
  void accumulate(Window& window, const FrameHeader& header, const Piece& piece,
                  const std::byte* operand, Responder& responder);
  void synchronize(Window& window, const FrameHeader& header, Peer& peer);

  Runtime& runtime_;
  Chores chores_;
  std::unordered_map<std::uint64_t, Window*> windows_;  // by context
  std::unordered_map<int, Responder> responders_;       // by world rank
  std::vector<std::byte> scratch_;
  DevicePuts device_puts_;
};

}  // namespace ringrun::detail::mpi::rma
