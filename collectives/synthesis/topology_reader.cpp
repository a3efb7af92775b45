#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "collectives/synthesis/topology.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr int kTopologyVersion = 1;
constexpr const char* kRateKey = "gigabytes_per_second";
constexpr const char* kLatencyKey = "latency_us";
constexpr const char* kMessageKey = "message_us";

struct LinkKind {
  double bytes_per_us;
  double latency_us;
};

double read_rate(const JsonField& field) { return field.number(1e-6, 1e6) * 1000; }
double read_latency(const JsonField& field) { return field.number(0, 1e7); }

LinkKind read_link_kind(const JsonField& link) {
  return {read_rate(link.at(kRateKey)), read_latency(link.at(kLatencyKey))};
}

class TopologyReader {
 public:
  explicit TopologyReader(JsonField root) : root_(std::move(root)) {}

  Topology read() {
    if (const auto version = root_.find("version");
        version && version->integer(1, 1'000'000) > kTopologyVersion) {
      version->refuse("is newer than this ringrun reads", "use a later release");
    }
    read_shape();
    if (const auto cost = root_.find(kMessageKey)) topology_.message_us = read_latency(*cost);
    if (const auto changes = root_.find("changes")) {
      for (const JsonField& change : changes->items()) apply(change);
    }
    for (const auto& [ends, kind] : links_) {
      topology_.links.push_back({ends.first, ends.second, kind.bytes_per_us, kind.latency_us});
    }
    check_reach(topology_, false);
    check_reach(reversed(topology_), true);
    return topology_;
  }

 private:
  void read_shape() {
    const std::optional<JsonField> shape = root_.find("shape");
    if (!shape) return read_graph();
    const std::string name = lower_case(shape->text());
    if (name == "rails") return read_rails();
    if (name == "clos") return read_clos();
    if (name == "torus" || name == "mesh") return read_grid(name == "torus");
    shape->refuse("is " + quote(name), "give rails, clos, torus or mesh");
  }

  void set_ranks(std::int64_t ranks) {
    if (ranks > kMaxRanks) root_.refuse(fmt::format("has more than {} ranks", kMaxRanks));
    topology_.ranks = int(ranks);
  }

  // Adds the switch if it is new.
  int switch_named(const std::string& name) {
    const auto [entry, added] = switches_.try_emplace(name, topology_.nodes());
    if (added) topology_.switches.push_back(name);
    if (switches_.size() > kMaxSwitches) {
      root_.refuse(fmt::format("has more than {} switches", kMaxSwitches));
    }
    return entry->second;
  }
  int switch_named(const char* stem, int number) {
    return switch_named(fmt::format("{}{}", stem, number));
  }

  void join(int from, int to, LinkKind kind, bool one_way = false) {
    links_[{from, to}] = kind;
    if (!one_way) links_[{to, from}] = kind;
    if (links_.size() > kMaxLinks) {
      root_.refuse(fmt::format("has more than {} links, counting each way", kMaxLinks));
    }
  }

  int node(const JsonField& field) const {
    if (field.is_text()) {
      const std::string name = field.text();
      if (const auto found = switches_.find(name); found != switches_.end()) return found->second;
      if (name.empty() || name.find_first_not_of("0123456789") != std::string::npos) {
        field.refuse("names the unknown switch " + quote(name),
                     root_.find("shape") ? "a shape has host0, rail0, leaf0, spine0 and so on"
                                         : "list it in \"switches\"");
      }
    }
    return field.integer(0, topology_.ranks - 1);
  }

  std::string describe(int from, int to) const {
    return fmt::format("from {} to {}", topology_.node_name(from), topology_.node_name(to));
  }

  void read_graph() {
    root_.allow_keys({"version", "ranks", "switches", "links", "changes", kMessageKey});
    set_ranks(root_.at("ranks").integer(1, kMaxRanks));
    if (const auto switches = root_.find("switches")) {
      for (const JsonField& name : switches->items()) {
        if (switches_.contains(name.text())) name.refuse("repeats " + quote(name.text()));
        switch_named(name.text());
      }
    }
    for (const JsonField& link : root_.at("links").items()) {
      link.allow_keys({"from", "to", kRateKey, kLatencyKey, "one_way"});
      const int from = node(link.at("from"));
      const int to = node(link.at("to"));
      const bool one_way = link.flag("one_way");
      if (from == to) link.refuse(fmt::format("joins {} to itself", topology_.node_name(from)));
      if (links_.contains({from, to}) || (!one_way && links_.contains({to, from}))) {
        link.refuse("repeats the link " + describe(from, to),
                    "a link carries its rate each way; give parallel links as one, at their sum");
      }
      join(from, to, read_link_kind(link), one_way);
    }
  }

  LinkKind kind_at(const char* key) const {
    root_.at(key).allow_keys({kRateKey, kLatencyKey});
    return read_link_kind(root_.at(key));
  }

  void add_hosts(int ranks_per_host) {
    const LinkKind kind = kind_at("host_link");
    for (int rank = 0; rank < topology_.ranks; ++rank) {
      join(rank, switch_named("host", rank / ranks_per_host), kind);
    }
  }

  void add_spines(const char* stem, int below) {
    if (!root_.find("spines") && !root_.find("spine_link")) return;
    const LinkKind kind = kind_at("spine_link");
    const int spines = root_.at("spines").integer(1, kMaxSwitches);
    for (int spine = 0; spine < spines; ++spine) {
      const int top = switch_named("spine", spine);
      for (int index = 0; index < below; ++index) join(switch_named(stem, index), top, kind);
    }
  }

  void read_rails() {
    root_.allow_keys({"version", "shape", "hosts", "ranks_per_host", "host_link", "rail_link",
                      "spines", "spine_link", "changes", kMessageKey});
    const int rails = root_.at("ranks_per_host").integer(1, kMaxRanks);
    set_ranks(std::int64_t{rails} * root_.at("hosts").integer(1, kMaxRanks));
    add_hosts(rails);
    const LinkKind kind = kind_at("rail_link");
    for (int rank = 0; rank < topology_.ranks; ++rank) {
      join(rank, switch_named("rail", rank % rails), kind);
    }
    add_spines("rail", rails);
  }

  void read_clos() {
    root_.allow_keys({"version", "shape", "leaves", "ranks_per_leaf", "leaf_link", "spines",
                      "spine_link", "ranks_per_host", "host_link", "changes", kMessageKey});
    const int leaves = root_.at("leaves").integer(1, kMaxRanks);
    const int per_leaf = root_.at("ranks_per_leaf").integer(1, kMaxRanks);
    set_ranks(std::int64_t{leaves} * per_leaf);
    if (root_.find("ranks_per_host") || root_.find("host_link")) {
      add_hosts(root_.at("ranks_per_host").integer(1, topology_.ranks));
    }
    const LinkKind kind = kind_at("leaf_link");
    for (int rank = 0; rank < topology_.ranks; ++rank) {
      join(rank, switch_named("leaf", rank / per_leaf), kind);
    }
    add_spines("leaf", leaves);
  }

  // The last dimension varies fastest.
  void read_grid(bool wraps) {
    root_.allow_keys({"version", "shape", "dimensions", "link", "changes", kMessageKey});
    std::vector<int> lengths;
    set_ranks(1);
    for (const JsonField& length : root_.at("dimensions").items()) {
      lengths.push_back(length.integer(1, kMaxRanks));
      set_ranks(std::int64_t{topology_.ranks} * lengths.back());
    }
    std::erase(lengths, 1);
    const LinkKind kind = kind_at("link");
    int stride = topology_.ranks;
    for (const int length : lengths) {
      stride /= length;
      for (int rank = 0; rank < topology_.ranks; ++rank) {
        const int position = rank / stride % length;
        if (position + 1 < length) {
          join(rank, rank + stride, kind);
        } else if (wraps) {
          join(rank, rank - position * stride, kind);
        }
      }
    }
  }

  void apply(const JsonField& change) {
    change.allow_keys({"from", "to", kRateKey, kLatencyKey, "missing", "one_way"});
    const int from = node(change.at("from"));
    const int to = node(change.at("to"));
    if (!links_.contains({from, to}))
      change.refuse("names no link: there is none " + describe(from, to));
    const auto rate = change.find(kRateKey);
    const auto latency = change.find(kLatencyKey);
    const bool missing = change.flag("missing");
    if (missing == (rate || latency)) {
      change.refuse("is unclear", "give either \"missing\": true, or a new rate or latency");
    }
    for (const auto& ends : {std::pair{from, to}, std::pair{to, from}}) {
      const auto link = links_.find(ends);
      if (link == links_.end()) continue;
      if (rate) link->second.bytes_per_us = read_rate(*rate);
      if (latency) link->second.latency_us = read_latency(*latency);
      if (missing) links_.erase(link);
      if (change.flag("one_way")) break;
    }
  }

  void check_reach(const Topology& topology, bool backwards) const {
    std::vector<std::vector<int>> neighbours(topology.nodes());
    for (const TopologyLink& link : topology.links) neighbours[link.from].push_back(link.to);
    std::vector<bool> reached(topology.nodes());
    reached[0] = true;
    for (std::vector<int> pending{0}; !pending.empty();) {
      const int at = pending.back();
      pending.pop_back();
      for (const int next : neighbours[at]) {
        if (!reached[next]) pending.push_back(next);
        reached[next] = true;
      }
    }
    for (int rank = 0; rank < topology.ranks; ++rank) {
      if (reached[rank]) continue;
      root_.refuse(
          "is disconnected: no path leads " + (backwards ? describe(rank, 0) : describe(0, rank)),
          "add a link");
    }
  }

  JsonField root_;
  Topology topology_;
  std::map<std::string, int> switches_;
  std::map<std::pair<int, int>, LinkKind> links_;
};

}  // namespace

Topology parse_topology(std::string_view text, const std::string& file) {
  const JsonField root = JsonField::parse(text, file);
  root.refuse_repeated_keys();
  return TopologyReader(root).read();
}

}  // namespace ringrun::detail::synthesis
