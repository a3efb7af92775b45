// How the launcher and its daemons reach each other.
//
// Every daemon first connects to the launcher. In a job of many hosts, the launcher then moves all
// but a few beneath other daemons, which pass their messages on. A daemon whose parent dies or
// falls silent connects to the launcher again, and brings its own children along. So does one
// whose connection to the launcher is reset or cut off, and it keeps trying for --host-timeout.
//
// Letters travel from end to end. They are numbered, and kept until the other end has received
// them, so none is lost, repeated or reordered when a path changes. A daemon numbers its own. The
// launcher has one series for all, of which each daemon sees those that are meant for it or for
// everyone.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

namespace ringrun::detail {

inline constexpr int kLauncher = -1;  // as a parent
inline constexpr int kAllHosts = -1;  // as an addressee

// The "kind" of each message. "received" is the number of the last letter that the sender has
// taken.
enum class Envelope {
  // Up.
  hello,   // node: the daemon's Slurm node, if any
  resume,  // host, received, parent, path: this counts the daemon's paths, so a stale one shows
  alive,   // host, received. Only in reply, so a stopped launcher's socket does not fill
  // Both ways.
  letter,  // host, number, topic, body; raw bytes; going up, also received
  // Down.
  resumed,    // host, received, path, number: the letters after that one follow. Also after hello
  receipt,    // host, received
  heartbeat,  // host: all
  dismissed,  // host: the launcher has given it up, or is done with it
  // From a daemon to its own children.
  pulse,
  rerouted,  // messages may have been lost, so each must resume
  stranded,  // the launcher has been out of reach for the host timeout, so each gets one last try
};

enum class Topic {
  notes,  // raw: DaemonMessages
  plan,
  ranks,  // between the host's relay and the coordinator
  // The launcher builds the tree.
  listen,
  move,  // parent, address, port; no address means the launcher's
  // A daemon's answers and news.
  listening,   // port, or 0 if it cannot
  stays,       // it cannot reach that parent
  child_lost,  // child, reason, broke
};

struct Letter {
  Letter(int host, std::uint64_t its_number, Topic topic, const nlohmann::json& body,
         std::string_view raw)
      : number(its_number),
        envelope{{"kind", Envelope::letter},
                 {"host", host},
                 {"number", its_number},
                 {"topic", topic},
                 {"body", body}},
        bytes(raw) {}

  std::uint64_t number;
  nlohmann::json envelope;
  std::string bytes;
};

// What a letter costs its sender until it is received, roughly. Both ends count the same.
inline std::size_t weight_of(std::string_view bytes) { return 1024 + bytes.size(); }

}  // namespace ringrun::detail
