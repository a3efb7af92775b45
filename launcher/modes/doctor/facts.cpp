#include "launcher/modes/doctor/facts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ringrun::detail::doctor {
namespace {

template <typename Paths>
auto place_of_path(Paths& paths, int from, int to) {
  return std::partition_point(paths.begin(), paths.end(), [=](const PathFacts& path) {
    return std::pair(path.from, path.to) < std::pair(from, to);
  });
}

bool rates_agree(double first, double second) {
  return std::abs(first - second) <= 0.1 * std::max(first, second);
}

PathFacts best_of(const PathFacts& first, const PathFacts& second) {
  PathFacts best = second.bits_per_second >= first.bits_per_second ? second : first;
  if (first.error.empty() && second.error.empty()) {
    best.largest_packet_bytes = std::max(first.largest_packet_bytes, second.largest_packet_bytes);
    best.variation_percent = std::min(first.variation_percent, second.variation_percent);
    best.retransmit_percent = std::min(first.retransmit_percent, second.retransmit_percent);
    best.lost_percent = std::min(first.lost_percent, second.lost_percent);
  }
  best.rdma = second.rdma.bits_per_second > first.rdma.bits_per_second ? second.rdma : first.rdma;
  best.confirmed = rates_agree(first.bits_per_second, second.bits_per_second) &&
                   rates_agree(first.rdma.bits_per_second, second.rdma.bits_per_second);
  return best;
}

bool is_behind(const Uplink& uplink, int host) {
  return std::ranges::binary_search(uplink.hosts, host);
}

}  // namespace

const Interface* HostFacts::interface_with(const std::string& address) const {
  for (const Interface& interface : interfaces) {
    if (std::ranges::count(interface.addresses, address) != 0) return &interface;
  }
  return nullptr;
}

const RdmaPortFacts* HostFacts::chosen_port() const {
  const auto found = std::ranges::find_if(rdma_ports, &RdmaPortFacts::chosen);
  return found == rdma_ports.end() ? nullptr : &*found;
}

void Examination::add(const PathFacts& path) {
  const auto place = place_of_path(paths, path.from, path.to);
  if (find(path.from, path.to) == nullptr) {
    paths.insert(place, path);
  } else {
    *place = best_of(*place, path);
  }
}

const PathFacts* Examination::find(int from, int to) const {
  const auto place = place_of_path(paths, from, to);
  return place != paths.end() && place->from == from && place->to == to ? &*place : nullptr;
}

double Examination::link_bits_per_second(const PathFacts& path) const {
  const Interface* sender = hosts.at(path.from).interface_with(path.from_address);
  const Interface* receiver = hosts.at(path.to).interface_with(path.to_address);
  if (sender == nullptr || receiver == nullptr) return 0;
  return std::min(sender->bits_per_second, receiver->bits_per_second);
}

double Examination::round_trip_us(int host, int other) const {
  double least_us = std::numeric_limits<double>::infinity();
  for (const PathFacts* path : {find(host, other), find(other, host)}) {
    if (path != nullptr && path->error.empty()) least_us = std::min(least_us, path->rtt_us);
  }
  return least_us;
}

std::vector<HostRates> Examination::host_rates() const {
  std::vector<HostRates> rates(hosts.size());
  for (const PathFacts& path : paths) {
    for (double* rate :
         {&rates[path.from].send_bits_per_second, &rates[path.to].receive_bits_per_second}) {
      *rate = std::max({*rate, path.bits_per_second, path.parallel_bits_per_second});
    }
  }
  return rates;
}

int Examination::meeting_point(int host, int other) const {
  const auto lowest = std::ranges::find_if(uplinks, [=](const Uplink& uplink) {
    return is_behind(uplink, host) && is_behind(uplink, other);
  });
  return lowest == uplinks.end() ? Uplink::kCore : static_cast<int>(lowest - uplinks.begin());
}

double Examination::fair_share_bits_per_second(const PathFacts& path) const {
  double share = std::numeric_limits<double>::infinity();
  for (const Uplink& uplink : uplinks) {
    const bool leaves = is_behind(uplink, path.from);
    if (!uplink.is_narrow || leaves == is_behind(uplink, path.to)) continue;
    const std::size_t flows = std::min(uplink.hosts.size(), hosts.size() - uplink.hosts.size());
    const double rate = leaves ? uplink.out_bits_per_second : uplink.in_bits_per_second;
    share = std::min(share, rate / static_cast<double>(flows));
  }
  return share;
}

}  // namespace ringrun::detail::doctor
