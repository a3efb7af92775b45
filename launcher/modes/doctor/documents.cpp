#include "launcher/modes/doctor/documents.hpp"

#include "tcpbench/protocol/fields.hpp"

namespace ringrun::detail {

template <typename Visit>
void visit_fields(Interface& interface, Visit&& visit) {
  visit("name", interface.name);
  visit("mtu_bytes", interface.mtu_bytes);
  visit("bits_per_second", interface.bits_per_second);
  visit("addresses", interface.addresses);
}

namespace doctor {

using namespace tcpbench;

template <typename Visit>
void visit_fields(RdmaPortFacts& port, Visit&& visit) {
  visit("name", port.name);
  visit("state", port.state);
  visit("active", port.active);
  visit("chosen", port.chosen);
  visit("link_layer", port.link_layer);
  visit("mtu_bytes", port.mtu_bytes);
  visit("bits_per_second", port.bits_per_second);
  visit("gids", port.gids);
  visit("retransmissions", port.retransmissions);
}

template <typename Visit>
void visit_fields(HostFacts& host, Visit&& visit) {
  visit("host", host.name);
  visit("error", host.error);
  visit("version", host.version);
  visit("interfaces", host.interfaces);
  visit("rdma_ports", host.rdma_ports);
  visit("rdma_error", host.rdma_error);
  visit("locked_limit_bytes", host.locked_limit_bytes);
  visit("copy_bits_per_second", host.copy_bits_per_second);
}

template <typename Visit>
void visit_fields(PathFacts& path, Visit&& visit) {
  visit("from", path.from);
  visit("to", path.to);
  visit("error", path.error);
  visit("from_address", path.from_address);
  visit("to_address", path.to_address);
  visit("silent_address", path.silent_address);
  visit("route_mtu_bytes", path.route_mtu_bytes);
  visit("largest_packet_bytes", path.largest_packet_bytes);
  visit("rtt_us", path.rtt_us);
  visit("bits_per_second", path.bits_per_second);
  visit("parallel_bits_per_second", path.parallel_bits_per_second);
  visit("cpu_percent", path.cpu_percent);
  visit("variation_percent", path.variation_percent);
  visit("retransmit_percent", path.retransmit_percent);
  visit("lost_percent", path.lost_percent);
  visit("rdma_error", path.rdma.error);
  visit("rdma_bits_per_second", path.rdma.bits_per_second);
  visit("rdma_retransmissions", path.rdma.retransmissions);
  visit("rdma_rails", path.rdma.rails);
  visit("rdma_slowest_rail", path.rdma.slowest_rail);
  visit("rdma_rail_error", path.rdma.rail_error);
}

template <typename Visit>
void visit_fields(Uplink& uplink, Visit&& visit) {
  visit("hosts", uplink.hosts);
  visit("parent", uplink.parent);
  visit("out_bits_per_second", uplink.out_bits_per_second);
  visit("in_bits_per_second", uplink.in_bits_per_second);
  visit("narrow", uplink.is_narrow);
}

template <typename Visit>
void visit_fields(Flow& flow, Visit&& visit) {
  visit("from", flow.from);
  visit("to", flow.to);
  visit("rate", flow.bits_per_second);
}

template <typename Visit>
void visit_fields(HostRates& rates, Visit&& visit) {
  visit("send", rates.send_bits_per_second);
  visit("receive", rates.receive_bits_per_second);
}

template <typename Visit>
void visit_fields(LoadPlan& plan, Visit&& visit) {
  visit("rates", plan.rates);
  visit("orders", plan.orders);
  visit("streams", plan.streams);
}

void to_json(Json& json, const HostFacts& host) { json = fields_to_json(host); }
void to_json(Json& json, const PathFacts& path) { json = fields_to_json(path); }
void to_json(Json& json, const Uplink& uplink) { json = fields_to_json(uplink); }
void to_json(Json& json, const Flow& flow) { json = fields_to_json(flow); }
void to_json(Json& json, const LoadPlan& plan) { json = fields_to_json(plan); }
void from_json(const Json& json, HostFacts& host) { fields_from_json(json, host); }
void from_json(const Json& json, PathFacts& path) { fields_from_json(json, path); }
void from_json(const Json& json, Uplink& uplink) { fields_from_json(json, uplink); }
void from_json(const Json& json, Flow& flow) { fields_from_json(json, flow); }
void from_json(const Json& json, LoadPlan& plan) { fields_from_json(json, plan); }

std::string doctor_document(const Examination& examination, const std::vector<Finding>& findings) {
  Json document = Json::object();
  document["findings"] = Json::array();
  for (const Finding& finding : findings) {
    Json entry{{"severity", name_of(finding.severity)}, {"host", finding.host}};
    if (!finding.peer.empty()) entry["peer"] = finding.peer;
    entry["message"] = finding.message;
    document["findings"].push_back(std::move(entry));
  }
  document["hosts"] = fields_to_json(examination.hosts);
  document["paths"] = fields_to_json(examination.paths);
  for (Json& path : document["paths"]) {
    for (const char* end : {"from", "to"}) path[end] = examination.hosts[path[end].get<int>()].name;
  }
  Json groups = Json::array();
  Json uplinks = fields_to_json(examination.uplinks);
  for (int index = 0; index < std::ssize(examination.uplinks); ++index) {
    Json& hosts = uplinks[index]["hosts"];
    for (Json& host : hosts) host = examination.hosts[host.get<int>()].name;
    if (examination.lowest_uplink(examination.uplinks[index].hosts.front()) == index)
      groups.push_back(hosts);
  }
  document["groups"] = std::move(groups);
  document["uplinks"] = std::move(uplinks);
  return to_text(document, 2);
}

}  // namespace doctor
}  // namespace ringrun::detail
