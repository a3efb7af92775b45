#include "launcher/job_line/job_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "launcher/job_line/app_file.hpp"
#include "launcher/job_line/mpi_flags.hpp"

namespace ringrun::detail {
namespace {

using WordSpan = std::span<const std::string>;

// Other launchers take these for one program.
bool places_ranks(std::string_view option) {
  option = option.substr(0, option.find('='));
  option.remove_prefix(std::min(option.find_first_not_of('-'), option.size()));
  return std::ranges::count(split("hosts ppn map-by rank-by bind cores-per-rank cpu-set", ' '),
                            option) > 0;
}

// What the command line says of a program holds for each program of a file.
void take_defaults(ProgramRequest& request, const ProgramRequest& defaults) {
  if (!request.names_hosts()) request.host_list = defaults.host_list;
  Program& program = request.program;
  program.variables.insert(defaults.program.variables.begin(), defaults.program.variables.end());
  if (program.search_path.empty()) program.search_path = defaults.program.search_path;
  if (!program.inherited_names) program.inherited_names = defaults.program.inherited_names;
}

class JobLineReader {
 public:
  explicit JobLineReader(const JobLineRules& rules) : rules_(rules) { line_.programs.resize(1); }

  JobLine read(WordSpan words) {
    read_options(words);
    while (read_command(words)) {
      start_program();
      read_options(words);
    }
    if (!line_.app_file.empty()) read_app_file();
    if (line_.programs.size() > 1) require_command();
    for (ProgramRequest& request : line_.programs) {
      auto& names = request.program.inherited_names;
      if (!names) names = line_.inherited_names;
    }
    for (const std::size_t number : line_.inheriting_all) {
      line_.programs[number].program.inherited_names.reset();
    }
    apply_mca_parameters(line_);
    return std::move(static_cast<JobLine&>(line_));
  }

 private:
  std::vector<std::string>& command() { return line_.programs.back().program.command; }

  void require_command() {
    if (!command().empty()) return;
    throw Error(Fault::invalid_argument,
                fmt::format("part {} of the job names no program", line_.programs.size()),
                "write `-n N PROGRAM : -n N PROGRAM`");
  }

  void start_program() {
    require_command();
    line_.programs.emplace_back();
  }

  void read_options(WordSpan& words) {
    while (!words.empty() && words[0].size() > 1 && words[0].front() == '-') {
      const std::string& word = words[0];
      words = words.subspan(1);
      if (word == "--") {
        is_after_dashes_ = true;
        return;
      }
      const std::size_t known = line_.options.size();
      read_flag(word, words);
      if (line_.programs.size() > 1 && line_.options.size() > known &&
          places_ranks(line_.options[known]) && noticed_.insert(word).second) {
        log_notice(quote(word) + " holds for every program of the job, not only for its own");
      }
    }
  }

  void read_flag(const std::string& word, WordSpan& words) {
    const std::size_t dashes = word.starts_with("--") ? 2 : 1;
    const std::size_t equals = word.find('=');
    std::string_view typed = std::string_view(word).substr(0, equals);
    const MpiFlag* flag = find_mpi_flag(typed.substr(dashes));
    std::vector<std::string> values;
    if (flag != nullptr && equals != std::string::npos) values.push_back(word.substr(equals + 1));
    // As in -n4 and -xNAME=VALUE. No long name starts like these.
    if (flag == nullptr && word.size() > 2 &&
        (word.starts_with("-x") || (word.starts_with("-n") && is_number(word.substr(2))))) {
      typed = typed.substr(0, 2);
      flag = find_mpi_flag(typed.substr(1));
      values.push_back(word.substr(2));
    }
    if (flag == nullptr) {
      line_.options.push_back(word);
      if (rules_.awaits_value(word)) line_.options.push_back(take_value(word, words));
      return;
    }
    if (flag->value_count == 0 && !values.empty()) {
      throw Error(Fault::invalid_argument, quote(typed) + " takes no value", "leave out the '='");
    }
    const auto count = [&] {
      if (flag->value_count != MpiFlag::kNameAndValue) return flag->value_count;
      return !values.empty() && values[0].find('=') != std::string::npos ? 1 : 2;
    };
    while (std::ssize(values) < count()) values.push_back(take_value(word, words));
    flag->apply({line_, typed, values, flag->meaning});
  }

  static std::string take_value(const std::string& flag, WordSpan& words) {
    if (words.empty()) {
      throw Error(Fault::invalid_argument, quote(flag) + " needs a value", "see `ringrun --help`");
    }
    return std::exchange(words, words.subspan(1)).front();
  }

  static bool is_number(std::string_view word) {
    return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
  }

  bool starts_with_separator(WordSpan words) const {
    if (words[0] != ":") return false;
    return rules_.every_colon_counts ||
           (!is_after_dashes_ && words.size() > 2 && (words[1] == "-n" || words[1] == "-np") &&
            is_number(words[2]));
  }

  // Returns whether another program follows.
  bool read_command(WordSpan& words) {
    for (; !words.empty(); words = words.subspan(1)) {
      if (starts_with_separator(words)) {
        words = words.subspan(1);
        return true;
      }
      is_after_dashes_ = is_after_dashes_ || words[0] == "--";
      command().push_back(words[0]);
    }
    return false;
  }

  // A line with options alone belongs to the next program, as in Intel MPI's files.
  void read_app_file() {
    const std::string path = std::exchange(line_.app_file, {});
    if (line_.programs.size() > 1 || !command().empty()) {
      throw Error(Fault::invalid_argument,
                  fmt::format("programs are given both in {} and on the command line", quote(path)),
                  "move them all to the file");
    }
    const ProgramRequest defaults = std::exchange(line_.programs.front(), {});
    if (line_.directory.empty()) line_.directory = line_.first_directory;
    for (const AppLine& line : parse_app_file(rules_.read_app_file(path), path)) {
      try {
        if (!command().empty()) start_program();
        WordSpan words = line.words;
        read_options(words);
        command().assign(words.begin(), words.end());
        if (!line_.app_file.empty()) {
          throw Error(Fault::invalid_argument, "one file of programs cannot name another",
                      "join the two");
        }
      } catch (const Error& error) {
        throw Error(error.fault(), fmt::format("{}:{}: {}", path, line.number, error.what()));
      }
    }
    if (command().empty()) {
      throw Error(Fault::invalid_argument, path + ": the file does not end with a program",
                  "write `-n N PROGRAM [ARGS...]` on each line");
    }
    for (ProgramRequest& request : line_.programs) take_defaults(request, defaults);
  }

  const JobLineRules& rules_;
  PartialLine line_;
  std::set<std::string> noticed_;
  bool is_after_dashes_ = false;
};

}  // namespace

JobLine parse_job_line(const std::vector<std::string>& words, const JobLineRules& rules) {
  return JobLineReader(rules).read(words);
}

}  // namespace ringrun::detail
