// Whether a host can use RDMA, and whether two hosts then use it unasked.
#pragma once

#include <cstdint>
#include <optional>

#include "base/error.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

enum class RdmaStanding : std::uint8_t {
  none,
  infiniband,
  ethernet,
  unsupported,  // it has devices, and none that can be driven
  unusable,     // none of its ports is up with an address
  misdirected,  // the settings name a device, port or GID that it cannot use
};

// A host that cannot use its device counts, so that it reports the error instead of falling back to
// TCP. Two such hosts do not: plain Ethernet adapters often have a device that nobody set up.
bool pair_uses_rdma(RdmaStanding one, RdmaStanding other) noexcept;

// The ports among which a rank chooses its rails, which it keeps open, or why there are none.
class RdmaChoice {
 public:
  explicit RdmaChoice(const VerbsSettings& settings, VerbsApi& api = system_verbs());

  RdmaStanding standing() const noexcept { return standing_; }
  // These two throw the reason if there is none. The one port is for those that use no more.
  const std::vector<RdmaPort>& ports() const;
  const RdmaPort& port() const;
  // The same with no remedy; or what is wrong with some of the devices that the settings name.
  const std::string& reason() const noexcept { return reason_; }

 private:
  RdmaStanding standing_ = RdmaStanding::none;
  std::optional<RdmaPort> port_;
  std::vector<RdmaPort> ports_;
  std::optional<Error> error_;
  std::string reason_;
};

}  // namespace ringrun::detail
