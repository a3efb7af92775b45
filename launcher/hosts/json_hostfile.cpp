// Read as a stream of events, which gives each fault its line and shows repeated keys. The format's
// depth is fixed, so deeper nesting is refused at its first bracket.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/hosts/host_fields.hpp"

namespace ringrun::detail {
namespace {

class JsonHostReader final : public nlohmann::json::json_sax_t {
 public:
  explicit JsonHostReader(const std::string& text) : text_(text), stream_(text) {}

  std::vector<Host> read() {
    nlohmann::json::sax_parse(stream_, this);
    return std::move(hosts_);
  }

  // The line of the last token that was read.
  std::size_t line() {
    const std::streamoff offset = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const std::string_view seen = std::string_view(text_).substr(0, offset);
    const std::string_view tokens = seen.substr(0, seen.find_last_not_of(" \t\r\n") + 1);
    return 1 + std::count(tokens.begin(), tokens.end(), '\n');
  }

  // "hosts[2]: ", inside an entry.
  std::string place() const {
    return level_ >= Level::entry ? fmt::format("hosts[{}]: ", hosts_.size()) : "";
  }

  bool null() override { refuse_kind("null"); }
  bool boolean(bool value) override {
    if (level_ != Level::variables) refuse_kind(value ? "true" : "false");
    return take(value ? "true" : "false");
  }
  bool number_integer(std::int64_t value) override { return take(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return take(std::to_string(value)); }
  bool number_float(double, const std::string& spelling) override {
    const bool is_count = level_ != Level::variables && spelling.ends_with(".0");
    return take(spelling.substr(0, spelling.size() - (is_count ? 2 : 0)));
  }
  bool string(std::string& value) override { return take(value); }
  bool binary(binary_t&) override { refuse_kind("binary data"); }

  bool key(std::string& name) override {
    key_ = name;
    if (!keys_.at(static_cast<std::size_t>(level_)).insert(name).second) {
      throw Error(Fault::invalid_argument, fmt::format("the key {} is repeated", quote(name)),
                  "keep one");
    }
    if (level_ == Level::entry) check_host_key(name);
    if (level_ == Level::document && name != "hosts" && name != "version" && name != "$schema") {
      throw Error(Fault::invalid_argument, "unknown key " + quote(name), kShape);
    }
    return true;
  }

  bool start_object(std::size_t) override {
    if (level_ == Level::list) {
      host_ = Host{.slots = 0};
    } else if (level_ != Level::outside && !(level_ == Level::entry && key_ == "env")) {
      refuse_kind("an object");
    }
    return step(1);
  }
  bool end_object() override {
    if (level_ == Level::entry) append_host(hosts_, std::move(host_));
    return step(-1);
  }
  bool start_array(std::size_t) override {
    if (level_ != Level::document || key_ != "hosts") refuse_kind("a list");
    return step(1);
  }
  bool end_array() override { return step(-1); }

  bool parse_error(std::size_t, const std::string& token,
                   const nlohmann::json::exception& error) override {
    // The library's text repeats the place, and the token without a limit on its length.
    std::string reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    const std::size_t dash = reason.find(" - ");
    reason = dash == std::string::npos ? "a number is out of range" : reason.substr(dash + 3);
    constexpr std::size_t kShownBytes = 24;
    const std::string near = token.substr(token.size() - std::min(token.size(), kShownBytes));
    level_ = Level::outside;
    throw Error(Fault::invalid_argument,
                fmt::format("not valid JSON near {}: {}", quote(near), reason),
                "look for a missing or extra comma, and use straight double quotes");
  }

 private:
  enum class Level { outside, document, list, entry, variables };
  static constexpr std::string_view kShape = R"(write {"hosts": [{"host": "NAME", "slots": N}]})";

  bool step(int levels) {
    if (levels < 0) keys_.at(static_cast<std::size_t>(level_)).clear();
    level_ = static_cast<Level>(static_cast<int>(level_) + levels);
    return true;
  }

  [[noreturn]] void refuse_kind(const std::string& kind) const {
    const std::string what = level_ == Level::outside ? "a hostfile"
                             : level_ == Level::list  ? "an entry of hosts"
                                                      : quote(key_);
    throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, kind),
                level_ >= Level::entry ? "give a string or a number" : kShape);
  }

  bool take(const std::string& value) {
    if (level_ == Level::variables) {
      set_host_variable(host_, key_, value);
    } else if (level_ == Level::entry) {
      set_host_field(host_, key_, value);
    } else if (level_ == Level::list) {
      start_object(0);
      set_host_field(host_, "host", value);
      end_object();
    } else if (key_ == "version" && value != "1") {
      throw Error(Fault::invalid_argument, fmt::format("version {} is not known", quote(value)),
                  "this ringrun reads version 1");
    } else if (key_ != "version" && key_ != "$schema") {
      refuse_kind(quote(value));
    }
    return true;
  }

  const std::string& text_;
  std::istringstream stream_;
  Level level_ = Level::outside;
  std::array<std::set<std::string>, 5> keys_;  // of the open object at each level
  std::string key_;
  Host host_;
  std::vector<Host> hosts_;
};

}  // namespace

std::vector<Host> read_json_hosts(const std::string& text, std::size_t& line) {
  JsonHostReader reader(text);
  try {
    return reader.read();
  } catch (const Error& error) {
    line = reader.line();
    throw Error(error.fault(), reader.place() + error.what());
  }
}

}  // namespace ringrun::detail
