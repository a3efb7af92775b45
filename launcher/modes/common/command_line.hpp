// How a mode declares its flags. CLI11 is slow to compile, so it stays behind this class.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace ringrun::detail {

// `names` is a list such as "-t,--time". A target keeps its value unless its flag is given. Bad
// usage, such as an empty value, throws Fault::invalid_argument. No value is dropped in silence.
class CommandLine {
 public:
  // `what` is the flag's long name, for error messages.
  using Take = std::function<void(std::string_view value, std::string_view what)>;

  CommandLine(const std::string& name, const std::string& summary,
              std::vector<std::string> arguments);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  // Calls `take` if the flag is given. With no `value_name` it is a switch, of value "1".
  // Only a TEXT may be empty.
  // A later value replaces an earlier one with a warning, but a second FILE is refused.
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              Take take);
  // For a flag whose every value counts. Calls `take` once, with all of them.
  using TakeAll =
      std::function<void(const std::vector<std::string>& values, std::string_view what)>;
  void repeatable(const std::string& names, const std::string& value_name, const std::string& help,
                  TakeAll take);
  // For a list with commas. Repeated lists are joined, and `take` is called once.
  void list(const std::string& names, const std::string& value_name, const std::string& help,
            Take take);

  void flag(const std::string& names, const std::string& help, bool& target);
  void text(const std::string& names, const std::string& value_name, const std::string& help,
            std::string& target);
  void choice(const std::string& names, const std::vector<std::string>& choices,
              const std::string& help, std::string& target);
  void seconds(const std::string& names, const std::string& help, double& target);
  void bytes(const std::string& names, const std::string& help, std::uint64_t& target);
  void byte_list(const std::string& names, const std::string& help,
                 std::vector<std::uint64_t>& target);
  template <typename Integer>
  void integer(const std::string& names, const std::string& help, Integer& target,
               std::int64_t least, std::int64_t most) {
    option(names, "N", help, [&target, least, most](std::string_view value, std::string_view what) {
      target = static_cast<Integer>(parse_integer(value, what, least, most));
    });
  }

  void positional(const std::string& name, const std::string& help, std::string& target,
                  bool required = true);
  // Options end at the first word that is not one: it and all after it go to `target`, untouched.
  void program(std::vector<std::string>& target);

  // Declares --json, or such names as "-J,--json". From then on an exception that leaves the mode,
  // even from parse(), prints {"error": ..., "exit_status": ...} if the flag is on the line.
  void json_flag(const std::string& names = "--json");
  bool json() const;

  // Declares a flag that prints the version in place of running the mode.
  void version_flag(const std::string& names);

  // For --help: the heading of the flags that are declared next, and text for the end.
  void group(const std::string& heading);
  void footer(const std::string& text);
  // The flags that are declared from now on have no effect in this mode. They are accepted with a
  // notice, and --help leaves them out.
  void begin_unused_flags();

  bool declared(const std::string& name) const;  // "--verbose"
  // For a mode that rewrites its words before parse(). The first throws for an unknown flag.
  bool awaits_value(const std::string& flag) const;
  void replace_arguments(std::vector<std::string> arguments);
  // Returns false after printing the help or the version: the mode then ends with status 0.
  [[nodiscard]] bool parse();
  bool given(const std::string& name) const;

  // The words after the mode's name. A worker that declares the same flags can be given these.
  const std::vector<std::string>& arguments() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringrun::detail
