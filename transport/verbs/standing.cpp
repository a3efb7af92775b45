#include "transport/verbs/standing.hpp"

#include <algorithm>

#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail {

bool pair_uses_rdma(RdmaStanding one, RdmaStanding other) noexcept {
  using enum RdmaStanding;
  if (one == none || one == unsupported || other == none || other == unsupported) return false;
  if (one == misdirected || other == misdirected) return true;
  return one == other ? one != unusable : one == unusable || other == unusable;
}

RdmaChoice::RdmaChoice(const VerbsSettings& settings, VerbsApi& api) {
  const std::vector<RdmaPort> ports = survey_rdma_ports(api);
  if (ports.empty()) reason_ = explain_unsupported_devices(api);
  if (!reason_.empty()) {
    standing_ = settings.device.empty() ? RdmaStanding::unsupported : RdmaStanding::misdirected;
    error_.emplace(Fault::system, "this host has no RDMA device that can be used: " + reason_,
                   "see docs/rdma.md, or use --transport tcp");
    return;
  }
  try {
    port_ = choose_port(ports, settings);
    ports_ = choose_equal_ports(ports, settings);
    std::vector<RdmaPort> left_out = ports;
    std::erase_if(left_out, [&](const RdmaPort& port) {
      return settings.device.empty() ||
             std::ranges::find(ports_, port.device, &RdmaPort::device) != ports_.end();
    });
    reason_ = objections_to(left_out, settings);
    standing_ =
        port_->layer == LinkLayer::infiniband ? RdmaStanding::infiniband : RdmaStanding::ethernet;
  } catch (const Error& error) {
    error_ = error;
    if (ports.empty() && settings.device.empty()) return;
    const bool is_asked_for = !settings.device.empty() || settings.port || settings.gid_index;
    standing_ = is_asked_for ? RdmaStanding::misdirected : RdmaStanding::unusable;
    reason_ = objections_to(ports, settings);
  }
}

const std::vector<RdmaPort>& RdmaChoice::ports() const {
  port();
  return ports_;
}

const RdmaPort& RdmaChoice::port() const {
  if (!port_) throw error_.value_or(Error(Fault::internal, "no RDMA port was looked for"));
  return *port_;
}

}  // namespace ringrun::detail
