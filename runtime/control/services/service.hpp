// What a rank can ask of its launcher or coordinator.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ringrun::detail::control {

// The values are part of the protocol.
enum class Service {
  spawn,      // a SpawnOrder's words. Answered once the new world has asked for its parent
  parent,     // no words. The answer is the port at which the world's parents wait
  publish,    // a service's name, and a port's
  unpublish,  // the same
  lookup,     // a service's name. The answer is the port's
  // A table's path, a schedule's name and an offset. The answer is a piece of that schedule's XML,
  // or with no name, of the table without its XML. A short piece is the last.
  tuning,
  finish,    // no words. Answered once all worlds have ended; see ParentChannel
  recovery,  // see recovery/protocol.hpp. The coordinator serves it itself
};

inline constexpr std::size_t kTuningPieceBytes = std::size_t{256} << 10;

struct ServiceRequest {
  Service service = Service::lookup;
  std::vector<std::string> words;
};

struct Answer {
  bool is_granted = false;
  std::string text;  // what was asked for, or the reason for a refusal

  static Answer grant(std::string text = {}) { return {true, std::move(text)}; }
  static Answer refuse(std::string reason) { return {false, std::move(reason)}; }
};

// Called once, perhaps much later.
using Reply = std::function<void(const Answer& answer)>;

}  // namespace ringrun::detail::control
