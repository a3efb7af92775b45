#include "runtime/tuning_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "runtime/options/algorithm_files.hpp"
#include "runtime/shared_schedules.hpp"

namespace ringrun::detail {
namespace {

class TuningSource {
 public:
  TuningSource(const std::string& path, Session& session, const Wiring& wiring, Journal& journal)
      : path_(path), session_(session), wiring_(wiring), journal_(journal) {
    const std::optional<std::string> outline =
        session.world().launcher == Launcher::ringrun ? download("") : std::nullopt;
    is_from_launcher_ = outline.has_value();
    table_ = outline ? parse_tuning(*outline, path) : load_tuning(path);
  }

  const TuningTable& table() const { return table_; }

  // Only one rank of a host gets the text and verifies it.
  LoadedSchedule load(const TableSchedule& schedule) {
    const std::uint64_t key = mix_text(mix_text(mix_text(0, path_), schedule.name), schedule.xml);
    const std::string label = fmt::format("{} of {}", quote(schedule.name), quote(path_));
    const auto verify = [&] {
      TableSchedule whole = schedule;
      if (is_from_launcher_) whole.xml = download(schedule.name).value_or("");
      return verify_table_schedule(path_, whole, table_.rules);
    };
    return load_shared_schedule({key, label, verify}, session_.rank(), wiring_, journal_);
  }

 private:
  // Nothing if the launcher does not have this table.
  std::optional<std::string> download(const std::string& schedule_name) {
    std::string text;
    for (;;) {
      const control::Answer piece =
          ask({control::Service::tuning, {path_, schedule_name, std::to_string(text.size())}});
      if (!piece.is_granted) return std::nullopt;
      text += piece.text;
      if (piece.text.size() < control::kTuningPieceBytes) return text;
    }
  }

  control::Answer ask(const control::ServiceRequest& request) {
    constexpr std::chrono::milliseconds kFailureCheckInterval{20};
    const auto promise = std::make_shared<std::promise<control::Answer>>();
    std::future<control::Answer> answer = promise->get_future();
    journal_.set_wait(Wait{.since = std::chrono::steady_clock::now(),
                           .call = "the loading of " + quote(path_),
                           .outsiders = "the launcher"});
    session_.ask(request, [promise](const control::Answer& given) { promise->set_value(given); });
    while (answer.wait_for(kFailureCheckInterval) != std::future_status::ready) {
      if (wiring_.has_failed()) throw Error(wiring_.verdict());
    }
    journal_.set_wait(std::nullopt);
    return answer.get();
  }

  const std::string& path_;
  Session& session_;
  const Wiring& wiring_;
  Journal& journal_;
  TuningTable table_;
  bool is_from_launcher_ = false;  // whose outline of the table has no XML
};

std::vector<std::string> placement_of_job(const Session& session) {
  std::vector<std::string> placement;
  placement.reserve(session.size());
  for (int rank = 0; rank < session.size(); ++rank) placement.push_back(session.host_name(rank));
  return placement;
}

std::vector<std::string> in_order_of_names(std::vector<std::string> hosts) {
  std::ranges::sort(hosts);
  return hosts;
}

}  // namespace

void load_tuning_settings(const std::string& path, Session& session, const Wiring& wiring,
                          Journal& journal, EngineSettings& settings) {
  TuningSource source(path, session, wiring, journal);
  const TuningTable& table = source.table();
  TunedSchedules& tuned = settings.tuned_schedules;
  settings.tuning = table.rules;
  tuned.host_name = [&session](int rank) -> const std::string& { return session.host_name(rank); };
  tuned.warn = [&session](const std::string& text) { session.warn_once("tuning table", text); };

  if (session.rank() == 0) {
    int hosts = 0;
    for (int rank = 0; rank < session.size(); ++rank) hosts += wiring.host_of(rank) == rank ? 1 : 0;
    const std::string warning = describe_unfit_table(path, table, placement_of_job(session), hosts);
    if (!warning.empty()) tuned.warn(warning);
  }
  if (table.schedules.empty()) return;
  const std::vector<std::string> slots = in_order_of_names(placement_of_job(session));
  for (const TableSchedule& schedule : table.schedules) {
    if (std::ranges::includes(slots, in_order_of_names(schedule.placement)))
      tuned.all.push_back({schedule.name, schedule.placement, source.load(schedule)});
  }
}

}  // namespace ringrun::detail
