// Which daemon hangs beneath which, as the launcher means it and as it has come out.
#pragma once

#include <functional>
#include <vector>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

// The first `fan_out` hosts stay with the launcher, the next `fan_out` go beneath the first, and so
// on. A host is *settled* once it has moved there, or has been found unable to.
class TreeShape {
 public:
  struct Orders {
    std::function<void(int host)> listen;
    std::function<void(int host, int parent, int port)> move;
  };

  // A `fan_out` of 0 leaves all hosts with the launcher.
  TreeShape(const std::vector<JobHost>& hosts, int fan_out, Orders orders);

  void note_connected(int host);
  void note_listening(int host, int port);  // 0 if it cannot
  void note_settled(int host);
  bool is_settled() const noexcept { return unsettled_ == 0; }

 private:
  struct Place {
    int parent;
    std::vector<int> children{};
    int port = -1;  // until it has said
    bool is_connected = false;
    bool is_settled = false;
  };

  void move_if_due(int host);

  Orders orders_;
  std::vector<Place> places_;
  std::size_t unsettled_;
};

}  // namespace ringrun::detail
