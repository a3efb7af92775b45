#include "transport/verbs/rails.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "gpu/memory.hpp"

namespace ringrun::detail {
namespace {

std::vector<std::size_t> nearest_of(const std::vector<int>& distances) {
  const int least = std::ranges::min(distances);
  std::vector<std::size_t> nearest;
  for (std::size_t port = 0; port < distances.size(); ++port) {
    if (distances[port] == least) nearest.push_back(port);
  }
  return nearest;
}

// Nearest first. The ranks that have the same nearest ports each begin with another of them.
std::vector<std::size_t> order_by_distance(const PortDistances& host, const Whereabouts& rank,
                                           const std::vector<int>& distances) {
  const std::vector<std::size_t> nearest = nearest_of(distances);
  const auto turn = std::ranges::count_if(rank.cpus_of_lower_ranks, [&](const CpuMask& cpus) {
    return !rank.gpu_bus_id.empty() || nearest_of(host.from_cpus(cpus)) == nearest;
  });
  std::vector<std::size_t> order(distances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t port) { return distances[port]; });
  std::rotate(order.begin(), order.begin() + turn % std::ssize(nearest),
              order.begin() + std::ssize(nearest));
  return order;
}

// Each rail reads its device's events by itself, so two ports of one device cannot share a context.
RdmaPort with_own_context(RdmaPort port, const Rails& others, VerbsApi& api) {
  const auto shares = [&](const Rail& rail) { return rail.device->port().context == port.context; };
  if (std::ranges::none_of(others, shares)) return port;
  port.context = VerbsOwner<ibv_context>(api.open_device(port.context->device), {&api});
  if (!port.context) throw_system_error("open " + port.name());
  return port;
}

// If it throws, `latest_port` is the one that could not be opened.
Rails open_nearest(std::span<const RdmaPort> ports, const VerbsSettings& settings,
                   const Whereabouts& rank, VerbsApi& api, std::size_t& latest_port) {
  Rails rails;
  const auto open = [&](std::size_t port, bool is_near) {
    latest_port = port;
    rails.push_back(
        {std::make_unique<Device>(with_own_context(ports[port], rails, api), settings, api),
         ports[port].place, is_near});
  };
  if (ports.size() == 1) {
    open(0, true);
    return rails;
  }

  const PortDistances host(ports, api);
  const std::vector<int> distances =
      rank.gpu_bus_id.empty() ? host.from_cpus(rank.cpus) : host.from_gpu(rank.gpu_bus_id);
  const std::vector<std::size_t> order = order_by_distance(host, rank, distances);
  for (const std::size_t port : order) {
    const bool is_near = !settings.device.empty() || distances[port] == distances[order[0]];
    if (is_near || port == 0) open(port, is_near);
  }
  if (rails.size() == 1) open(order[1], false);
  keep_rails(rails, kMaxRails);
  return rails;
}

}  // namespace

Rails open_rails(std::span<const RdmaPort> ports, const VerbsSettings& settings,
                 const Whereabouts& rank, VerbsApi& api, const DeedLog& log) {
  std::vector<RdmaPort> left(ports.begin(), ports.end());
  for (;;) {
    std::size_t port = 0;
    try {
      return open_nearest(left, settings, rank, api, port);
    } catch (const Error& error) {
      if (!settings.device.empty() || left.size() == 1) throw;
      if (log) log(fmt::format("leaves out {}: {}", left[port].name(), error.what()));
      left.erase(left.begin() + static_cast<std::ptrdiff_t>(port));
    }
  }
}

void keep_rails(Rails& rails, std::size_t count) {
  const int common_place = std::ranges::min_element(rails, {}, &Rail::place)->place;
  while (rails.size() > count) {
    rails.erase(rails.end() - (rails.back().place == common_place ? 2 : 1));
  }
  rails.front().is_near = true;
}

std::string describe_rails(const Rails& rails) {
  std::string text;
  for (const Rail& rail : rails) {
    if (!text.empty()) text += ", ";
    text += rail.device->port().name() + (rail.is_near ? "" : " (spare)");
  }
  return text;
}

Regions::Regions(const Rails& rails, const void* data, std::size_t bytes, Access access) {
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    const Device& device = *rails[rail].device;
    if (!device.has_failed()) add(rail, MemoryRegion(device, data, bytes, access));
  }
}

Regions Regions::on_gpu(const Rails& rails, const gpu::Allocation& allocation, Access access,
                        const DeedLog& log) {
  Regions made;
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    const Device& device = *rails[rail].device;
    if (device.has_failed()) continue;
    MemoryRegion region =
        MemoryRegion::on_gpu(device, allocation, allocation.base, allocation.bytes, access);
    if (!region) {
      if (log) log("copies a GPU allocation that " + device.port().name() + " cannot map");
      return {};
    }
    made.add(rail, std::move(region));
  }
  return made;
}

void Regions::add(std::size_t rail, MemoryRegion region) {
  data_ = region.data();
  bytes_ = region.size();
  local_keys_[rail] = region.local_key();
  remote_keys_[rail] = region.remote_key();
  regions_.push_back(std::move(region));
}

}  // namespace ringrun::detail
