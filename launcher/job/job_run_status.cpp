// What a launcher tells `ringrun status`.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "launcher/job/job_run.hpp"
#include "launcher/status/rank_status.hpp"

namespace ringrun::detail {

void JobRun::serve_status() {
  const auto write_document = [this, began_at = control::Clock::now()] {
    std::string ranks;
    for (const auto& [number, world] : worlds_)
      add_rank_statuses(world.run->coordinator(), number, ranks);
    const nlohmann::json program =
        worlds_.empty() ? "" : programs_of(worlds_.begin()->second.run->job())[0].command[0];
    const std::chrono::duration<double> age = control::Clock::now() - began_at;
    return fmt::format(R"({{"program":{},"seconds":{:.3f},"ranks":[{}]}})",
                       program.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
                       age.count(), ranks);
  };
  status_server_.emplace(loop_.io(), [this, write_document](const auto& reply) {
    request_status([reply, write_document](const std::string&) { reply(write_document()); },
                   /*with_stacks=*/false);
  });
}

}  // namespace ringrun::detail
