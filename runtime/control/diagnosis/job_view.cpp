#include "runtime/control/diagnosis/job_view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail::control {

std::vector<std::uint64_t> Probe::sequences() const {
  std::vector<std::uint64_t> all;
  for (std::uint64_t next = last; next > 0 && all.size() < kHistoryCalls;
       next -= std::min(next, stride))
    all.push_back(next);
  std::ranges::reverse(all);
  return all;
}

const ReportedCall* History::find(std::uint64_t sequence) const {
  for (const std::vector<ReportedCall>* calls : {&recent, &probed}) {
    const auto found = std::ranges::find(*calls, sequence, &ReportedCall::sequence);
    if (found != calls->end()) return &*found;
  }
  return nullptr;
}

History& Histories::operator[](std::uint64_t context) {
  using Map = std::map<std::uint64_t, History>;
  if (by_context_.use_count() != 1)
    by_context_ = std::make_shared<Map>(by_context_ ? *by_context_ : Map());
  return (*by_context_)[context];
}

const History* Histories::find(std::uint64_t context) const {
  if (!by_context_) return nullptr;
  const auto found = by_context_->find(context);
  return found == by_context_->end() ? nullptr : &found->second;
}

const History* RankView::history(std::uint64_t context) const {
  return snapshot ? snapshot->histories.find(context) : nullptr;
}

std::vector<int> JobView::ranks_on(const std::string& host) const {
  return select([&](const RankView& view) { return view.host == host; });
}

std::string JobView::name_process(int rank) const {
  const RankView& view = ranks.at(rank);
  const std::string pid = view.pid > 0 ? fmt::format(", pid {}", view.pid) : "";
  return fmt::format("rank {} ({}{})", rank, view.host, pid);
}

std::string JobView::name_ranks(const std::vector<int>& which) const {
  constexpr std::size_t kMostHosts = 4;
  std::vector<std::string_view> hosts;
  for (const int rank : which) {
    const std::string& host = ranks.at(rank).host;
    if (hosts.size() <= kMostHosts && std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  }
  if (hosts.size() > kMostHosts) hosts.back() = "...";
  return fmt::format("{} ({})", format_ranks(which), fmt::join(hosts, ", "));
}

std::string JobView::name_processes(const std::vector<int>& which) const {
  return which.size() == 1 ? name_process(which[0]) : name_ranks(which);
}

std::string JobView::name_host(const std::string& host) const {
  return fmt::format("host {} ({})", host, format_ranks(ranks_on(host)));
}

std::string JobView::name_communicator(std::uint64_t context) const {
  const auto found = members.find(context);
  if (context == kWorldContext || found == members.end()) return "";
  std::string text = " on the communicator of " + format_ranks(found->second);
  for (const int rank : found->second) {
    const History* history = ranks[rank].history(context);
    if (history != nullptr && history->outsiders > 0)
      return fmt::format("{} and {} of other worlds", text, history->outsiders);
  }
  return text;
}

std::string JobView::name_call(std::uint64_t context, const ReportedCall& call) const {
  return fmt::format("{} #{}{}", name_function(call), call.sequence, name_communicator(context));
}

std::string JobView::name_collective(const ReportedCall& call) const {
  return detail::name_collective(call.collective, call.uneven, uses_mpi_names);
}

std::string JobView::name_function(const ReportedCall& call) const {
  return call.function.empty() ? name_collective(call) : call.function;
}

std::string format_duration(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 1 : 0);
}

std::string indent_lines(const std::vector<std::string>& lines, std::size_t most) {
  std::string text;
  for (std::size_t index = 0; index < std::min(lines.size(), most); ++index) {
    text += "\n  " + lines[index];
  }
  if (lines.size() > most) text += fmt::format("\n  and {} more", lines.size() - most);
  return text;
}

}  // namespace ringrun::detail::control
