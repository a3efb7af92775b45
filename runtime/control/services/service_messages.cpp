#include "runtime/control/services/service_messages.hpp"

#include <nlohmann/json.hpp>

#include "runtime/control/messages.hpp"

namespace ringrun::detail::control {

void PendingRequests::send(Channel& channel, const ServiceRequest& request, Reply reply) {
  const int id = std::exchange(next_id_, (next_id_ + 1) % INT32_MAX);
  replies_[id] = std::move(reply);
  channel.send({{"type", "request"},
                {"id", id},
                {"service", request.service},
                {"words", request.words.size()}},
               pack_texts(request.words));
}

void PendingRequests::take_answer(const nlohmann::json& message, std::string_view bytes) {
  const auto pending = replies_.extract(read_request_id(message));
  if (pending.empty()) throw Error(Fault::internal, "it answered a request that was not made");
  pending.mapped()({message.at("granted").get<bool>(), std::string(bytes)});
}

ServiceRequest read_request(const nlohmann::json& message, std::string_view bytes) {
  const int service = read_integer(message.at("service"), 0, static_cast<int>(Service::recovery));
  return {static_cast<Service>(service),
          unpack_texts(bytes, read_integer(message.at("words"), 0, INT32_MAX))};
}

int read_request_id(const nlohmann::json& message) {
  return read_integer(message.at("id"), 0, INT32_MAX);
}

nlohmann::json write_answer(int id, const Answer& answer) {
  return {{"type", "answer"}, {"id", id}, {"granted", answer.is_granted}};
}

}  // namespace ringrun::detail::control
