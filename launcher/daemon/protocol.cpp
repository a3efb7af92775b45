#include "launcher/daemon/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/control/wire/byte_order.hpp"

namespace ringrun::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CoreRange, socket, first, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BindingPolicy, unit, cores_per_rank, domain, ranks_per_domain,
                                   fills_domains, expected_domains, allowed_cores, is_reported)

namespace {

// An order's first three words never change, so that any two releases can tell that they differ.
constexpr std::string_view kOrderMark = "ringrun-order";
constexpr std::string_view kDaemonProtocol = "5";

// Arguments and variables need not be UTF-8, so they travel beside the JSON, each ended by a NUL.
void pack_word(std::string& bytes, std::string_view word) { bytes.append(word).push_back('\0'); }

void pack_variables(std::string& bytes, const Environment& variables) {
  for (const auto& [name, value] : variables) {
    pack_word(bytes, name);
    pack_word(bytes, value);
  }
  pack_word(bytes, "");
}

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

void pack_words(std::string& bytes, const std::vector<std::string>& words) {
  pack_word(bytes, std::to_string(words.size()));
  for (const std::string& word : words) pack_word(bytes, word);
}

int take_packed_number(std::string_view& bytes) {
  return parse_integer(take_packed_word(bytes), "a number in a host's plan", 0, INT32_MAX);
}

std::vector<std::string> take_packed_words(std::string_view& bytes) {
  std::vector<std::string> words;
  for (int left = take_packed_number(bytes); left > 0; --left) {
    words.push_back(take_packed_word(bytes));
  }
  return words;
}

void pack_program(std::string& bytes, const Program& program) {
  pack_word(bytes, std::to_string(program.number));
  pack_word(bytes, std::to_string(program.first_rank));
  pack_words(bytes, program.command);
  pack_word(bytes, program.directory);
  pack_word(bytes, program.search_path);
  pack_variables(bytes, program.variables);
  pack_word(bytes, program.inherited_names ? "1" : "0");
  if (program.inherited_names) pack_words(bytes, *program.inherited_names);
}

Program take_packed_program(std::string_view& bytes) {
  Program program;
  program.number = take_packed_number(bytes);
  program.first_rank = take_packed_number(bytes);
  program.command = take_packed_words(bytes);
  program.directory = take_packed_word(bytes);
  program.search_path = take_packed_word(bytes);
  program.variables = take_packed_variables(bytes);
  if (take_packed_number(bytes) != 0) program.inherited_names = take_packed_words(bytes);
  if (program.command.empty()) throw Error(Fault::internal, "a host's plan has an empty command");
  return program;
}

template <typename Plan, typename Visit>
void visit_plan_fields(Plan& plan, Visit visit) {
  visit("size", plan.size);
  visit("host_number", plan.host_number);
  visit("host_count", plan.host_count);
  visit("host_name", plan.host_name);
  visit("ranks", plan.ranks);
  visit("is_worker", plan.is_worker);
  visit("buffers_output", plan.buffers_output);
  visit("replaces_mpi", plan.replaces_mpi);
  visit("merges_stderr", plan.merges_stderr);
  visit("directory_is_required", plan.directory_is_required);
  visit("launcher_uid", plan.launcher_uid);
  visit("in_slurm_allocation", plan.in_slurm_allocation);
  visit("binding", plan.binding);
  visit("rank_cores", plan.rank_cores);
  visit("predecessors", plan.predecessors);
  visit("first_port", plan.ports.first);
  visit("last_port", plan.ports.last);
  visit("traced_calls", plan.traced_calls);
  visit("input_rank", plan.input_rank);
  visit("prompting_rank", plan.prompting_rank);
  visit("process_mapping", plan.process_mapping);
}

}  // namespace

HostPlan read_plan(const nlohmann::json& fields, std::string_view bytes) {
  HostPlan plan;
  visit_plan_fields(plan, [&fields](const char* name, auto& to) { fields.at(name).get_to(to); });
  plan.directory = take_packed_word(bytes);
  plan.inherited = take_packed_variables(bytes);
  plan.overrides = take_packed_variables(bytes);
  while (!bytes.empty()) plan.programs.push_back(take_packed_program(bytes));
  if (plan.programs.empty() || plan.ranks.empty()) {
    throw Error(Fault::internal, "a host's plan has nothing to run");
  }
  return plan;
}

nlohmann::json write_plan(const HostPlan& plan, std::string& bytes) {
  nlohmann::json fields;
  visit_plan_fields(plan, [&fields](const char* name, const auto& value) { fields[name] = value; });
  pack_word(bytes, plan.directory);
  pack_variables(bytes, plan.inherited);
  pack_variables(bytes, plan.overrides);
  for (const Program& program : plan.programs) pack_program(bytes, program);
  return fields;
}

std::string StartOrder::to_line() const {
  return fmt::format("{} {} {} {} {} {:f} {:f} {:f}\n", kOrderMark, kDaemonProtocol,
                     RINGRUN_VERSION_TEXT, ticket.to_text(), host_index, grace_seconds,
                     start_timeout_seconds, host_timeout_seconds);
}

StartOrder StartOrder::from_line(std::string_view line) {
  const std::vector<std::string_view> words = split(trim(line), ' ');
  const bool is_order = words.size() >= 3 && words[0] == kOrderMark;
  if (is_order && words[1] != kDaemonProtocol) {
    throw Error(
        Fault::unsupported,
        fmt::format("this host has ringrun {} with protocol version {}, and the launcher {} with "
                    "protocol version {}",
                    RINGRUN_VERSION_TEXT, kDaemonProtocol, quote(words[2]), quote(words[1])),
        "install the same release on every host");
  }
  if (!is_order || words.size() != 8) {
    throw Error(Fault::invalid_argument, "the launcher's order did not arrive on standard input",
                "check that no login script reads it, and that ssh is not given -n");
  }
  return {control::Ticket::from_text(words[3]),
          static_cast<std::uint32_t>(parse_integer(words[4], "a host's index", 0, UINT32_MAX)),
          parse_seconds(words[5], "the grace"), parse_seconds(words[6], "the start's timeout"),
          parse_seconds(words[7], "the host timeout")};
}

void pack_note(std::string& bytes, const DaemonMessage& note) {
  control::append_number(bytes, static_cast<std::uint8_t>(note.type));
  for (const int number : {note.rank, note.value, note.detail, static_cast<int>(note.text.size())})
    control::append_number(bytes, static_cast<std::uint32_t>(number));
  bytes += note.text;
}

DaemonMessage take_note(std::string_view& bytes) {
  const auto need = [&bytes](std::size_t count) {
    if (bytes.size() < count) throw Error(Fault::internal, "a note is cut short");
  };
  need(1 + 4 * sizeof(std::uint32_t));
  DaemonMessage note{static_cast<MessageType>(control::take_number<std::uint8_t>(bytes))};
  for (int* number : {&note.rank, &note.value, &note.detail})
    *number = static_cast<int>(control::take_number<std::uint32_t>(bytes));
  const std::size_t text_bytes = control::take_number<std::uint32_t>(bytes);
  need(text_bytes);
  note.text = bytes.substr(0, text_bytes);
  bytes.remove_prefix(text_bytes);
  return note;
}

void send_message(control::Channel& channel, const DaemonMessage& message) {
  std::string bytes;
  pack_note(bytes, message);
  channel.send(nlohmann::json::object(), bytes);
}

void read_messages(control::Channel& channel, SendMessage on_message,
                   control::Channel::OnEnd on_end) {
  channel.start(
      [on_message = std::move(on_message)](const nlohmann::json&, std::string_view bytes) {
        on_message(take_note(bytes));
      },
      std::move(on_end));
}

std::chrono::milliseconds to_duration(double seconds) {
  constexpr double kYearSeconds = 365 * 86400;
  return std::chrono::milliseconds(std::llround(std::min(seconds, kYearSeconds) * 1000));
}

}  // namespace ringrun::detail
