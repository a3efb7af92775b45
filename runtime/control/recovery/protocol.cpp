#include "runtime/control/recovery/protocol.hpp"

#include "base/json.hpp"
#include "runtime/control/messages.hpp"

namespace ringrun::detail::control {
namespace {

std::string text_of_recovery(const nlohmann::json& message) {
  return message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::uint64_t read_word(const nlohmann::json& value) {
  if (!value.is_number_unsigned()) throw Error(Fault::internal, "a number is not an unsigned one");
  return value.get<std::uint64_t>();
}

std::vector<std::uint64_t> read_proposal(const nlohmann::json& message) {
  std::vector<std::uint64_t> words;
  for (const nlohmann::json& word : message.at("proposal")) words.push_back(read_word(word));
  return words;
}

std::vector<int> read_ranks_in_order(const nlohmann::json& list, int size) {
  std::vector<int> ranks;
  for (const nlohmann::json& rank : list) ranks.push_back(read_integer(rank, 0, size - 1));
  return ranks;
}

// It keeps the runs, so that the votes of the whole world do not take quadratic time.
RankSet read_members(const nlohmann::json& numbers, int size) {
  std::vector<RankSet::Run> runs;
  for (std::size_t index = 0; index < numbers.size(); index += 2) {
    const int first = read_integer(numbers.at(index), 0, size - 1);
    runs.push_back({first, first + read_integer(numbers.at(index + 1), 1, size - first)});
  }
  return RankSet::of_runs(std::move(runs));
}

struct RequestWriter {
  nlohmann::json operator()(const Vote& vote) const {
    return {{"type", "vote"},           {"context", vote.context},
            {"number", vote.number},    {"members", write_rank_set(vote.members)},
            {"flags", vote.flags},      {"acknowledged", vote.acknowledged_losses},
            {"proposal", vote.proposal}};
  }
  nlohmann::json operator()(const Revocation& revocation) const {
    return {{"type", "revocation"}, {"context", revocation.context}};
  }
  nlohmann::json operator()(const BrokenLink& link) const {
    return {{"type", "broken_link"}, {"peer", link.peer}, {"text", link.text}};
  }
  nlohmann::json operator()(const GivingUp& giving_up) const {
    return {{"type", "giving_up"}, {"text", giving_up.text}};
  }
};

}  // namespace

ServiceRequest write_recovery_request(const RecoveryRequest& request) {
  return {Service::recovery, {text_of_recovery(std::visit(RequestWriter{}, request))}};
}

RecoveryRequest read_recovery_request(const ServiceRequest& request, int size) {
  const auto message = parse_json_message<nlohmann::json>(request.words.at(0));
  const auto& type = message.at("type").get_ref<const std::string&>();
  if (type == "vote") {
    return Vote{.context = read_word(message.at("context")),
                .number = read_word(message.at("number")),
                .members = read_members(message.at("members"), size),
                .flags = read_word(message.at("flags")),
                .acknowledged_losses = read_integer(message.at("acknowledged"), 0, size),
                .proposal = read_proposal(message)};
  }
  if (type == "revocation") return Revocation{read_word(message.at("context"))};
  std::string text = message.at("text").get<std::string>();
  if (type == "giving_up") return GivingUp{std::move(text)};
  if (type != "broken_link") throw Error(Fault::internal, "a request for recovery is unknown");
  return BrokenLink{read_integer(message.at("peer"), 0, size - 1), std::move(text)};
}

std::string write_decision(const Decision& decision) {
  return text_of_recovery({{"flags", decision.flags},
                           {"lost", decision.lost_members},
                           {"acknowledged", decision.acknowledged_losses},
                           {"proposal", decision.proposal}});
}

Decision read_decision(std::string_view text, int size) {
  const auto message = parse_json_message<nlohmann::json>(text);
  return {.flags = read_word(message.at("flags")),
          .lost_members = read_ranks_in_order(message.at("lost"), size),
          .acknowledged_losses = read_integer(message.at("acknowledged"), 0, size),
          .proposal = read_proposal(message)};
}

std::string write_news(const News& news) {
  return text_of_recovery({{"lost", news.lost_ranks},
                           {"running", news.may_be_running},
                           {"revoked", news.revoked_context}});
}

News read_news(std::string_view text, int size) {
  const auto message = parse_json_message<nlohmann::json>(text);
  return {read_ranks_in_order(message.at("lost"), size), message.at("running").get<bool>(),
          read_word(message.at("revoked"))};
}

}  // namespace ringrun::detail::control
