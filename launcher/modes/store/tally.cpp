#include "launcher/modes/store/tally.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {
namespace {

bool is_worth_going_on(Client& client, const std::string& bucket, const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error != nullptr && error->fault() == Fault::timeout) return false;
  try {
    stop_if_interrupted();
    return client.has_bucket(bucket);
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

std::string count_objects(std::uint64_t count) {
  return fmt::format("{} object{}", count, count == 1 ? "" : "s");
}

void Tally::attempt(Client& client, const ObjectName& name,
                    const std::function<std::uint64_t()>& work) {
  if (has_stopped_) {
    ++not_tried_;
    return;
  }
  try {
    stop_if_interrupted();
    bytes_ += work();
    ++objects_;
  } catch (const std::exception& failure) {
    fail(name.url(), failure.what());
    has_stopped_ = !is_worth_going_on(client, name.bucket, failure);
  }
}

void Tally::fail(const std::string& name, const std::string& problem) {
  progress_.clear();
  log_warning(printable(problem));
  failed_.push_back({name, problem});
}

void Tally::skip(const std::string& name, const std::string& reason) {
  progress_.clear();
  log_notice(printable(fmt::format("skipped {}: {}", quote(name), reason)));
  skipped_.push_back({name, reason});
}

int Tally::report(bool as_json, nlohmann::json document, const std::string& line) {
  progress_.clear();
  document["objects"] = objects_;
  document["bytes"] = bytes_;
  document["not_tried"] = not_tried_;
  document["failed"] = document["skipped"] = nlohmann::json::array();
  for (const Note& note : failed_) {
    document["failed"].push_back({{"name", note.name}, {"error", note.text}});
  }
  for (const Note& note : skipped_) {
    document["skipped"].push_back({{"name", note.name}, {"reason", note.text}});
  }
  const int status = failed_.empty() ? 0 : 1;
  if (status != 0) {
    const std::string error = fmt::format(
        "{} of {} failed{}; the first: {}", failed_.size(),
        count_objects(objects_ + failed_.size() + not_tried_),
        not_tried_ > 0 ? fmt::format(" and {} went untried", not_tried_) : "", failed_[0].text);
    log_error(printable(error));
    document["error"] = error;
    document["exit_status"] = status;
  }
  as_json ? print_json(document) : print_text(line);
  return status;
}

}  // namespace ringrun::detail::store
