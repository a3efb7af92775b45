#include "launcher/modes/common/command_line.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/names.hpp"
#include "launcher/modes/common/report/output.hpp"

namespace ringrun::detail {
namespace {

// An unset shell variable gives an empty word, which must not silently select the default.
void require_value(const std::string& value, const std::string& what) {
  if (!value.empty()) return;
  throw Error(Fault::invalid_argument, what + " cannot be empty",
              "give it a value, or leave it out");
}

// Scripts override a setting by repeating its flag. But a user who gives two files wants both read.
void check_replacement(std::string_view flag, const std::string& earlier, const std::string& later,
                       bool is_file) {
  if (earlier == later) return;
  if (is_file) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} takes one file, and is given {} and {}", flag, quote(earlier),
                            quote(later)),
                "keep one");
  }
  log_warning(fmt::format("{} is given again: {} replaces {}", flag, quote(later), quote(earlier)));
}

}  // namespace

struct CommandLine::State {
  struct Flag {
    std::string long_name;
    bool takes_value = false;
  };

  State(const std::string& name, const std::string& summary) : app(summary, name) {}

  [[noreturn]] void refuse(const std::string& problem) const {
    throw Error(Fault::invalid_argument, problem, fmt::format("see `{} --help`", app.get_name()));
  }

  // Returns the long name.
  std::string declare(const std::string& names, bool takes_value) {
    const std::vector<std::string_view> spellings = split(names, ',');
    std::string long_name(spellings.back());
    for (const std::string_view name : spellings) {
      flags[std::string(name)] = {long_name, takes_value};
    }
    if (declares_unused_flags) unused_flags.push_back(long_name);
    return long_name;
  }

  // mpirun's users write long names with one dash, as in -np and -hostfile. CLI11 does not.
  std::string with_usual_dashes(const std::string& word) const {
    const std::string name = word.substr(0, word.find('='));
    return name.size() > 2 && flags.contains("-" + name) ? "-" + word : word;
  }

  // Whether the next word is this one's value. In "-Rt" it is, and in "-t5" it is not.
  bool awaits_value(const std::string& word) const {
    const std::size_t equals = word.find('=');
    if (word.starts_with("--"))
      return find(word.substr(0, equals)).takes_value && equals == word.npos;
    for (std::size_t at = 1; at < word.size(); ++at) {
      const std::string letter{'-', word[at]};
      if (find(flags.contains(letter) ? letter : word).takes_value) return at + 1 == word.size();
    }
    return false;
  }

  const Flag& find(const std::string& name) const {
    const auto found = flags.find(name);
    if (found == flags.end()) refuse("unknown option " + quote(name));
    return found->second;
  }

  // The words to give to CLI11: all but the program and its arguments.
  std::vector<std::string> words_to_parse() {
    std::vector<std::string> words;
    auto next = arguments.begin();
    while (next != arguments.end() && *next != "--") {
      const bool is_flag = next->size() > 1 && next->front() == '-';
      if (!is_flag && program != nullptr) break;
      words.push_back(is_flag ? with_usual_dashes(*next) : *next);
      ++next;
      if (!is_flag) continue;
      const bool has_empty_value =
          words.back().starts_with("--") && words.back().find('=') == words.back().size() - 1;
      if (!awaits_value(words.back()) && !has_empty_value) continue;
      if (has_empty_value || next == arguments.end())
        refuse(quote(words.back()) + " needs a value");
      words.push_back(*next++);
    }
    if (program == nullptr) {
      words.insert(words.end(), next, arguments.end());
    } else {
      program->assign(next + (next != arguments.end() && *next == "--"), arguments.end());
    }
    return words;
  }

  CLI::App app;
  std::vector<std::string> arguments;
  std::map<std::string, Flag> flags{{"-h", {"--help"}}, {"--help", {"--help"}}};
  std::vector<std::string>* program = nullptr;
  std::string heading = "Options";
  bool declares_unused_flags = false;
  std::vector<std::string> unused_flags;
  bool json = false;
};

CommandLine::CommandLine(const std::string& name, const std::string& summary,
                         std::vector<std::string> arguments)
    : state_(std::make_unique<State>(name, summary)) {
  state_->arguments = std::move(arguments);
  state_->app.allow_extras();
  state_->app.get_formatter()->column_width(32);
}

CommandLine::~CommandLine() = default;

void CommandLine::option(const std::string& names, const std::string& value_name,
                         const std::string& help, Take take) {
  if (value_name.empty()) {
    const std::string long_name = state_->declare(names, false);
    const auto take_switch = [take = std::move(take), long_name](std::int64_t count) {
      take(count > 0 ? "1" : "0", long_name);
    };
    state_->app.add_flag_function(names, take_switch, help)->group(state_->heading);
    return;
  }
  repeatable(names, value_name, help,
             [take = std::move(take), is_file = value_name.starts_with("FILE")](
                 const std::vector<std::string>& values, std::string_view what) {
               for (std::size_t at = 1; at < values.size(); ++at) {
                 check_replacement(what, values[at - 1], values[at], is_file);
               }
               take(values.back(), what);
             });
}

void CommandLine::repeatable(const std::string& names, const std::string& value_name,
                             const std::string& help, TakeAll take) {
  const std::string long_name = state_->declare(names, true);
  const auto take_all = [take = std::move(take), long_name,
                         value_name](const CLI::results_t& values) {
    for (const std::string& value : values) {
      if (value_name != "TEXT") require_value(value, long_name);
    }
    take(values, long_name);
    return true;
  };
  state_->app.add_option(names, take_all, help)
      ->type_name(value_name)
      ->take_all()
      ->group(state_->heading);
}

void CommandLine::list(const std::string& names, const std::string& value_name,
                       const std::string& help, Take take) {
  repeatable(names, value_name, help, [take = std::move(take)](const auto& values, auto what) {
    take(CLI::detail::join(values, ","), what);
  });
}

void CommandLine::flag(const std::string& names, const std::string& help, bool& target) {
  option(names, "", help, [&target](std::string_view value, auto) { target = value == "1"; });
}

void CommandLine::text(const std::string& names, const std::string& value_name,
                       const std::string& help, std::string& target) {
  option(names, value_name, help, [&target](std::string_view value, auto) { target = value; });
}

void CommandLine::choice(const std::string& names, const std::vector<std::string>& choices,
                         const std::string& help, std::string& target) {
  option(names, CLI::detail::join(choices, "|"), help,
         [&target, choices](std::string_view value, std::string_view what) {
           const std::vector<std::string_view> known(choices.begin(), choices.end());
           target = choices[parse_choice(value, what, known)];
         });
}

void CommandLine::seconds(const std::string& names, const std::string& help, double& target) {
  option(names, "SECONDS", help,
         [&target](auto value, auto what) { target = parse_seconds(value, what); });
}

void CommandLine::bytes(const std::string& names, const std::string& help, std::uint64_t& target) {
  option(names, "BYTES", help,
         [&target](auto value, auto what) { target = parse_bytes(value, what); });
}

void CommandLine::byte_list(const std::string& names, const std::string& help,
                            std::vector<std::uint64_t>& target) {
  list(names, "LIST", help,
       [&target](auto value, auto what) { target = parse_byte_list(value, what); });
}

void CommandLine::positional(const std::string& name, const std::string& help, std::string& target,
                             bool required) {
  const auto take = [name, &target](const CLI::results_t& values) {
    require_value(values.back(), name);
    target = values.back();
    return true;
  };
  state_->app.add_option(name, take, help)->type_name("")->required(required);
}

void CommandLine::program(std::vector<std::string>& target) {
  state_->program = &target;
  // Declared for --help only: CLI11 is never shown these words.
  state_->app.add_option("PROGRAM", "The program and its arguments")->type_name("");
}

void CommandLine::json_flag(const std::string& names) {
  flag(names, "Print one JSON document, on failure too", state_->json);
  // Known before parse(), which may fail at an earlier word.
  for (const std::string_view name : split(names, ',')) {
    state_->json = state_->json || std::ranges::count(state_->arguments, name) > 0;
  }
}

void CommandLine::version_flag(const std::string& names) {
  state_->declare(names, false);
  state_->app.set_version_flag(names, "", "Print the version")->group(state_->heading);
}

bool CommandLine::json() const { return state_->json; }
void CommandLine::footer(const std::string& text) { state_->app.footer(text); }
bool CommandLine::declared(const std::string& name) const { return state_->flags.contains(name); }
const std::vector<std::string>& CommandLine::arguments() const { return state_->arguments; }

bool CommandLine::awaits_value(const std::string& flag) const {
  return state_->awaits_value(state_->with_usual_dashes(flag));
}

void CommandLine::replace_arguments(std::vector<std::string> arguments) {
  state_->arguments = std::move(arguments);
}

void CommandLine::group(const std::string& heading) {
  if (!state_->declares_unused_flags) state_->heading = heading;
}

void CommandLine::begin_unused_flags() {
  state_->declares_unused_flags = true;
  state_->heading.clear();  // CLI11 lists no flag that lacks a heading
}

bool CommandLine::parse() {
  std::vector<std::string> words = state_->words_to_parse();
  std::reverse(words.begin(), words.end());  // CLI11 takes words from the back
  try {
    state_->app.parse(words);
  } catch (const CLI::Success& request) {  // CLI11's only way to report --help and --version
    const bool is_help = dynamic_cast<const CLI::CallForHelp*>(&request) != nullptr;
    print_text(is_help ? state_->app.help() : "ringrun " RINGRUN_VERSION_TEXT "\n");
    return false;
  } catch (const CLI::ParseError& error) {
    state_->refuse(error.what());
  }
  for (const std::string& extra : state_->app.remaining()) {
    if (extra != "--") state_->refuse("unexpected argument " + quote(extra));
  }
  for (const std::string& name : state_->unused_flags) {
    if (!given(name)) continue;
    log_notice(fmt::format("{} has no effect on `{}`", name, state_->app.get_name()));
  }
  return true;
}

bool CommandLine::given(const std::string& name) const {
  return declared(name) && state_->app.count(name) > 0;
}

}  // namespace ringrun::detail
