#include "launcher/modes/doctor/facts.hpp"

#include <algorithm>
#include <cmath>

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
  const PathFacts& rdma = second.rdma_bits_per_second > first.rdma_bits_per_second ? second : first;
  best.rdma_bits_per_second = rdma.rdma_bits_per_second;
  best.rdma_retransmissions = rdma.rdma_retransmissions;
  best.rdma_error = rdma.rdma_error;
  best.confirmed = rates_agree(first.bits_per_second, second.bits_per_second) &&
                   rates_agree(first.rdma_bits_per_second, second.rdma_bits_per_second);
  return best;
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

}  // namespace ringrun::detail::doctor
