// A PeerInfo travels as its bytes, since the ranks of a job run one release on one byte order. It
// is cut into columns, so that the table holds only once what a host's ranks have in common, and
// likewise a CPU set that recurs on every host.
#include "runtime/wiring/peer_table.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <set>
#include <unordered_map>

namespace ringrun::detail {
namespace {

enum PeerColumn { kHostColumn, kDoorbellColumn, kCpusColumn, kPeerColumns };
constexpr std::array<std::size_t, kPeerColumns + 1> kPeerColumnStarts{
    0, offsetof(PeerInfo, doorbell_name), offsetof(PeerInfo, cpus), sizeof(PeerInfo)};

static_assert(std::has_unique_object_representations_v<PeerInfo>);

void read_peer_column(PeerInfo& info, int column, std::string_view text) {
  const std::size_t start = kPeerColumnStarts[column];
  text.copy(reinterpret_cast<char*>(&info) + start, kPeerColumnStarts[column + 1] - start);
}

}  // namespace

control::TableRow PeerTable::row_of(const PeerInfo& info) {
  const auto* bytes = reinterpret_cast<const char*>(&info);
  control::TableRow row;
  for (int column = 0; column < kPeerColumns; ++column)
    row.emplace_back(bytes + kPeerColumnStarts[column], bytes + kPeerColumnStarts[column + 1]);
  row[kCpusColumn].erase(row[kCpusColumn].find_last_not_of('\0') + 1);
  return row;
}

PeerInfo PeerTable::operator[](int rank) const {
  PeerInfo info;
  for (int column = 0; column < kPeerColumns; ++column)
    read_peer_column(info, column, table_.column(column)[rank]);
  return info;
}

// Most machines of a job bind their ranks alike, and each way is judged once.
bool PeerTable::has_crowded_machine() const {
  const control::Column& cpus = table_.column(kCpusColumn);
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> ids_by_machine;
  PeerInfo info;
  for (int rank = 0; rank < table_.rows(); ++rank) {
    read_peer_column(info, kHostColumn, table_.column(kHostColumn)[rank]);
    ids_by_machine[info.machine].push_back(cpus.id_of(rank));
  }
  std::set<std::vector<std::uint32_t>> bindings;
  for (auto& [machine, ids] : ids_by_machine) bindings.insert(std::move(ids));
  return std::ranges::any_of(bindings, [&cpus](const std::vector<std::uint32_t>& ids) {
    std::vector<CpuSet> sets;
    for (const std::uint32_t id : ids) {
      PeerInfo bound;
      read_peer_column(bound, kCpusColumn, cpus.text_of(id));
      sets.push_back(bound.cpus);
    }
    return must_share_cpus(sets);
  });
}

}  // namespace ringrun::detail
