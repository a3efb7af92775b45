#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "launcher/hosts/host_fields.hpp"

namespace ringrun::detail {
namespace {

using Kind = JsonField::Kind;

// Some programs write every number as 2.0.
std::string setting_in(const JsonField& field) {
  if (field.kind() == Kind::boolean) field.refuse_value("give a string or a number");
  std::string typed = field.spelling();
  if (field.kind() == Kind::number && typed.ends_with(".0")) typed.resize(typed.size() - 2);
  return typed;
}

// As --device takes them.
std::string devices_in(const JsonField& list) {
  std::vector<std::string> names;
  for (const JsonField& name : list.items()) names.push_back(setting_in(name));
  return fmt::format("{}", fmt::join(names, ","));
}

// The checks of a host's fields do not say where, so this adds the line and the entry.
template <typename Check>
void check_at(const JsonField& field, const JsonField& entry, Check check) {
  try {
    check();
  } catch (const Error& error) {
    throw Error(error.fault(),
                fmt::format("{}: {}: {}", field.place(), entry.path(), error.what()));
  }
}

Host read_entry(const JsonField& entry) {
  Host host{.slots = 0};
  const auto set = [&](const std::string& key, const JsonField& field) {
    const bool lists_devices = key == "device" && field.kind() == Kind::list;
    const std::string value = lists_devices    ? devices_in(field)
                              : key == "spare" ? field.spelling()
                                               : setting_in(field);
    check_at(field, entry, [&] { set_host_field(host, key, value); });
  };
  if (entry.kind() != Kind::object) {
    set("host", entry);
    return host;
  }
  for (const JsonField& field : entry.members()) {
    check_at(field, entry, [&] { check_host_key(field.key()); });
    if (field.key() != "env" || field.kind() != Kind::object) {
      set(field.key(), field);
      continue;
    }
    for (const JsonField& variable : field.members()) {
      const std::string value = variable.spelling();
      check_at(variable, entry, [&] { set_host_variable(host, variable.key(), value); });
    }
  }
  return host;
}

}  // namespace

std::vector<Host> read_json_hosts(std::string_view text, const std::string& file) {
  const JsonField root = JsonField::parse(text, file);
  if (root.kind() != Kind::object)
    root.refuse_value(R"(write {"hosts": [{"host": "NAME", "slots": N}]})");
  root.refuse_repeated_keys();
  root.allow_keys({"hosts", "version", "$schema"});
  if (const auto version = root.find("version"); version && setting_in(*version) != "1")
    version->refuse_value("this ringrun reads version 1");
  std::vector<Host> hosts;
  for (const JsonField& entry : root.at("hosts").items()) {
    Host host = read_entry(entry);
    check_at(entry, entry, [&] { append_host(hosts, std::move(host)); });
  }
  return hosts;
}

}  // namespace ringrun::detail
