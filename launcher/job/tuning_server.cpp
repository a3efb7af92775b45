#include "launcher/job/tuning_server.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/tuning.hpp"

namespace ringrun::detail {

control::Answer TuningServer::serve(const std::string& own_path,
                                    const control::ServiceRequest& request) try {
  const std::vector<std::string>& words = request.words;
  if (words.size() != 3 || words[0] != own_path) return control::Answer::refuse("another table");
  if (!std::exchange(has_tried_, true)) read(own_path);
  const auto found = texts_.find(words[1]);
  if (found == texts_.end()) return control::Answer::refuse("no such text");
  const std::int64_t offset_bytes =
      parse_integer(words[2], "an offset", 0, std::ssize(found->second));
  return control::Answer::grant(found->second.substr(offset_bytes, control::kTuningPieceBytes));
} catch (const Error& error) {
  // An inherited variable may name a file that only the ranks can see.
  return control::Answer::refuse(error.what());
}

void TuningServer::read(const std::string& path) {
  TuningTable table = load_tuning(path);
  for (TableSchedule& schedule : table.schedules) {
    texts_[schedule.name] = std::exchange(schedule.xml, "");
  }
  texts_[""] = format_tuning(table);
}

}  // namespace ringrun::detail
