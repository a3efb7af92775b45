// What the JSON and the text hostfile share. Errors here do not say where: the readers add that.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

// Checks and stores one field, named as in JSON. The readers handle "env" themselves.
void set_host_field(Host& host, std::string_view key, std::string_view value);
void check_host_key(std::string_view key);
void set_host_variable(Host& host, const std::string& name, const std::string& value);

std::vector<std::string_view> split_at_blanks(std::string_view line);

// With or without a zone, as in fe80::1%eth0.
bool is_ipv6_address(std::string_view text);

// Checks the fields against each other. `host.slots` is 0 if the entry gave none.
void append_host(std::vector<Host>& hosts, Host host);

std::vector<Host> read_json_hosts(std::string_view text, const std::string& file);

}  // namespace ringrun::detail
