#include "runtime/control/services/name_table.hpp"

#include "base/text.hpp"

namespace ringrun::detail::control {

Answer NameTable::serve(const ServiceRequest& request) {
  const auto& [service, words] = request;
  if (service == Service::publish && words.size() == 2) {
    if (ports_.try_emplace(words[0], words[1]).second) return Answer::grant();
    return Answer::refuse(quote(words[0]) + " is published already; unpublish it first");
  }
  if (service == Service::unpublish && words.size() == 2) {
    const auto found = ports_.find(words[0]);
    if (found == ports_.end() || found->second != words[1]) {
      return Answer::refuse(quote(words[0]) + " is not published with this port");
    }
    ports_.erase(found);
    return Answer::grant();
  }
  if (service == Service::lookup && words.size() == 1) {
    if (const auto found = ports_.find(words[0]); found != ports_.end()) {
      return Answer::grant(found->second);
    }
    return Answer::refuse(quote(words[0]) +
                          " is not published in this job; for names that other jobs publish, "
                          "give all of them the same RINGRUN_NAME_DIR");
  }
  return Answer::refuse("there is no such service");
}

}  // namespace ringrun::detail::control
