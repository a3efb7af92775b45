#include "launcher/daemon/protocol.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace ringrun::detail {
namespace {

// An order's first three words never change, so that any two releases can tell that they differ.
constexpr std::string_view kOrderMark = "ringrun-order";
constexpr std::string_view kDaemonProtocol = "2";

// Arguments and variables need not be UTF-8, so they travel beside the JSON, each ended by a NUL.
class WordPacker {
 public:
  void put(std::string_view word) { bytes_.append(word).push_back('\0'); }
  void put(const Environment& variables) {
    for (const auto& [name, value] : variables) {
      put(name);
      put(value);
    }
    put("");
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

std::string take_packed_word(std::string_view& bytes) {
  const std::size_t end = bytes.find('\0');
  if (end == std::string_view::npos) throw Error(Fault::internal, "a host's plan is cut short");
  std::string word(bytes.substr(0, end));
  bytes.remove_prefix(end + 1);
  return word;
}

Environment take_packed_variables(std::string_view& bytes) {
  Environment variables;
  for (std::string name; !(name = take_packed_word(bytes)).empty();) {
    variables[name] = take_packed_word(bytes);
  }
  return variables;
}

template <typename Plan, typename Visit>
void visit_plan_fields(Plan& plan, Visit visit) {
  visit("size", plan.size);
  visit("host_number", plan.host_number);
  visit("host_count", plan.host_count);
  visit("ranks", plan.ranks);
  visit("is_worker", plan.is_worker);
  visit("buffers_output", plan.buffers_output);
  visit("directory_is_required", plan.directory_is_required);
  visit("launcher_uid", plan.launcher_uid);
  visit("in_slurm_allocation", plan.in_slurm_allocation);
  visit("binding", plan.binding);
  visit("first_port", plan.ports.first);
  visit("last_port", plan.ports.last);
  visit("input_rank", plan.input_rank);
  visit("prompting_rank", plan.prompting_rank);
  visit("process_mapping", plan.process_mapping);
}

HostPlan read_plan(const nlohmann::json& fields, std::string_view bytes) {
  HostPlan plan;
  visit_plan_fields(plan, [&fields](const char* name, auto& to) { fields.at(name).get_to(to); });
  plan.directory = take_packed_word(bytes);
  plan.inherited = take_packed_variables(bytes);
  plan.overrides = take_packed_variables(bytes);
  while (!bytes.empty()) plan.command.push_back(take_packed_word(bytes));
  if (plan.command.empty() || plan.ranks.empty()) {
    throw Error(Fault::internal, "a host's plan has nothing to run");
  }
  return plan;
}

}  // namespace

std::string Order::to_line() const {
  return std::string(kOrderMark) + " " + std::string(kDaemonProtocol) +
         " " RINGRUN_VERSION_TEXT " " + ticket.to_text() + " " + std::to_string(host_index) + " " +
         std::to_string(grace_seconds) + " " + std::to_string(start_timeout_seconds) + "\n";
}

Order Order::from_line(std::string_view line) {
  const std::vector<std::string_view> words = split(trim(line), ' ');
  const bool is_order = words.size() >= 3 && words[0] == kOrderMark;
  if (is_order && words[1] != kDaemonProtocol) {
    throw Error(Fault::unsupported,
                "this host has ringrun " RINGRUN_VERSION_TEXT " with protocol version " +
                    std::string(kDaemonProtocol) + ", and the launcher " + quote(words[2]) +
                    " with protocol version " + quote(words[1]),
                "install the same release on every host");
  }
  if (!is_order || words.size() != 7) {
    throw Error(Fault::invalid_argument, "the launcher's order did not arrive on standard input",
                "check that no login script reads it, and that ssh is not given -n");
  }
  return {control::Ticket::from_text(words[3]),
          static_cast<std::uint32_t>(parse_integer(words[4], "a host's index", 0, UINT32_MAX)),
          parse_seconds(words[5], "the grace"), parse_seconds(words[6], "the start's timeout")};
}

void send_note(control::Channel& channel, const Note& note) {
  channel.send(
      {{"say", note.say}, {"rank", note.rank}, {"value", note.value}, {"detail", note.detail}},
      note.text);
}

void send_plan(control::Channel& channel, const HostPlan& plan) {
  nlohmann::json fields;
  visit_plan_fields(plan, [&fields](const char* name, const auto& value) { fields[name] = value; });
  WordPacker words;
  words.put(plan.directory);
  words.put(plan.inherited);
  words.put(plan.overrides);
  for (const std::string& word : plan.command) words.put(word);
  channel.send({{"plan", std::move(fields)}}, words.bytes());
}

void read_notes(control::Channel& channel, SendNote on_note, control::Channel::OnEnd on_end,
                std::function<void(HostPlan plan)> on_plan) {
  channel.start(
      [on_note = std::move(on_note), on_plan = std::move(on_plan)](const nlohmann::json& message,
                                                                   std::string_view bytes) {
        if (on_plan && message.contains("plan")) {
          on_plan(read_plan(message.at("plan"), bytes));
        } else {
          on_note({message.at("say").get<Say>(), message.at("rank").get<int>(),
                   message.at("value").get<int>(), message.at("detail").get<int>(), bytes});
        }
      },
      std::move(on_end));
}

std::chrono::milliseconds to_duration(double seconds) {
  constexpr double kYearSeconds = 365 * 86400;
  return std::chrono::milliseconds(std::llround(std::min(seconds, kYearSeconds) * 1000));
}

}  // namespace ringrun::detail
