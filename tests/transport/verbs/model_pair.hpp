// Two ranks on the strict model. A rule that they break fails the test.
#pragma once

#include <fmt/format.h>

#include "tests/transport/verbs/model.hpp"
#include "tests/transport/verbs/verbs_pair.hpp"

namespace ringrun::detail {

using conformance::Scene;
using model::DeviceSpec;
using model::infiniband_device;
using model::roce_device;

class ModelPair : public conformance::VerbsPair {
 public:
  explicit ModelPair(const DeviceSpec& first = roce_device("10.0.0.1"),
                     const DeviceSpec& second = roce_device("10.0.0.2"), unsigned seed = 1)
      : ModelPair(std::vector{first}, std::vector{second}, seed) {}
  ModelPair(const std::vector<DeviceSpec>& first, const std::vector<DeviceSpec>& second,
            unsigned seed = 1)
      : fabric(seed),
        hosts{std::make_unique<model::Host>(fabric, first),
              std::make_unique<model::Host>(fabric, second)},
        ends{End{hosts[0].get()}, End{hosts[1].get()}} {}

  ~ModelPair() override {
    disconnect();
    hosts = {};
    for (const std::string& rule : fabric.violations) FAIL_CHECK("this rule was broken: " << rule);
  }

  Scene connect(Protocol protocol = Protocol::automatic) {
    VerbsPair::connect(protocol, ends[0], ends[1]);
    return Scene(*this);
  }

  // Returns the description of the path that the frames took.
  std::string exchange(int messages = 10, Protocol protocol = Protocol::automatic) {
    Scene scene = connect(protocol);
    conformance::plan_mixture(scene, 4, messages);
    scene.run();
    return transport(0).describe(1);
  }

  void advance() override { fabric.advance(); }

  model::Fabric fabric;
  std::array<std::unique_ptr<model::Host>, 2> hosts;
  std::array<End, 2> ends;
};

inline DeviceSpec changed(DeviceSpec spec, const std::function<void(DeviceSpec&)>& change) {
  change(spec);
  return spec;
}

// The devices nic0, nic1 and so on of the host with this number, each on a subnet of its own.
inline std::vector<DeviceSpec> rail_devices(int host, int count, bool are_isolated = false) {
  std::vector<DeviceSpec> devices;
  for (int rail = 0; rail < count; ++rail) {
    DeviceSpec& spec = devices.emplace_back(roce_device(fmt::format("10.{}.0.{}", rail, host)));
    spec.name = fmt::format("nic{}", rail);
    spec.network = are_isolated ? rail : 0;
    spec.transition_timeouts = 0;
  }
  return devices;
}

}  // namespace ringrun::detail
