#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/common/report/table.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {
namespace {

// "2026-01-01T00:00:00.000Z" as "2026-01-01 00:00:00".
std::string readable_time(std::string time) {
  if (time.size() < 19) return time;
  time[10] = ' ';
  return time.substr(0, 19);
}

void list_buckets_of(Client& client, bool as_json) {
  Table table({{"modified (UTC)", Align::left}, {"bucket", Align::left}});
  nlohmann::json names = nlohmann::json::array();
  for (const ListEntry& bucket : client.list_buckets()) {
    names.push_back(bucket.key);
    table.add_row({readable_time(bucket.modified), bucket.key});
  }
  as_json ? print_json(nlohmann::json{{"buckets", names}}) : table.print();
}

void print_objects(Client& client, const ObjectName& prefix, bool recursive) {
  Table table(
      {{"modified (UTC)", Align::left, 19}, {"bytes", Align::right, 13}, {"key", Align::left}});
  std::size_t rows = 0;
  client.list(prefix, recursive, [&](const ListEntry& entry) {
    table.add_row({readable_time(entry.modified),
                   entry.is_prefix ? "folder" : std::to_string(entry.bytes), entry.key});
    if (++rows % 1000 == 0) table.print();
  });
  table.print();
}

void print_objects_as_json(Client& client, const ObjectName& prefix, bool recursive) {
  Progress progress;
  nlohmann::json objects = nlohmann::json::array();
  std::vector<std::string> prefixes;
  client.list(prefix, recursive, [&](const ListEntry& entry) {
    if (entry.is_prefix) return prefixes.push_back(entry.key);
    objects.push_back({{"key", entry.key},
                       {"bytes", entry.bytes},
                       {"modified", entry.modified},
                       {"etag", entry.etag}});
    progress.show(fmt::format("{} objects", objects.size()));
  });
  progress.clear();
  print_json(nlohmann::json{{"objects", std::move(objects)}, {"prefixes", prefixes}});
}

}  // namespace

int run_ls(CommandLine& command) {
  StoreClientOptions options;
  std::string url;
  bool recursive = false;
  command.json_flag();
  command.positional("PREFIX", "s3://BUCKET/PREFIX; without it, list the buckets", url, false);
  command.flag("-r,--recursive", "List the keys in all folders below", recursive);
  options.declare(command);
  if (!command.parse()) return 0;
  if (options.launch.dry_run) return print_hosts(command);

  Client client(options.settings());
  if (url.empty() || url == "s3://") {
    list_buckets_of(client, command.json());
  } else {
    (command.json() ? print_objects_as_json : print_objects)(client, parse_s3_url(url), recursive);
  }
  return 0;
}

}  // namespace ringrun::detail::store
