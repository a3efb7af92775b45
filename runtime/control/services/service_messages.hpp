// Requests and answers on a channel. Their texts travel as raw bytes, and need not be UTF-8.
//
//   request   id, service, words; raw: the words          answer   id, granted; raw: the text
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "runtime/control/services/service.hpp"
#include "runtime/control/wire/channel.hpp"

namespace ringrun::detail::control {

// The asking end.
class PendingRequests {
 public:
  void send(Channel& channel, const ServiceRequest& request, Reply reply);
  // Throws if the answer is to no request.
  void take_answer(const nlohmann::json& message, std::string_view bytes);

 private:
  std::map<int, Reply> replies_;
  int next_id_ = 0;
};

// The answering end. These two throw if the request is malformed.
ServiceRequest read_request(const nlohmann::json& message, std::string_view bytes);
int read_request_id(const nlohmann::json& message);
nlohmann::json write_answer(int id, const Answer& answer);  // its text goes beside it

}  // namespace ringrun::detail::control
