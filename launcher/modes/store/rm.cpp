#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/store/shared.hpp"
#include "launcher/modes/store/tally.hpp"

namespace ringrun::detail::store {
namespace {

int print_doomed(const CommandLine& command, const std::string& bucket,
                 const std::vector<ListEntry>& objects) {
  std::vector<std::string> urls;
  urls.reserve(objects.size());
  for (const ListEntry& object : objects) urls.push_back(ObjectName{bucket, object.key}.url());
  if (command.json()) {
    print_json(nlohmann::json{{"dry_run", true},
                              {"hosts", nlohmann::json::array({this_host_name()})},
                              {"would_delete", urls}});
  } else {
    for (const std::string& url : urls) print_text("would delete " + printable(url) + "\n");
  }
  return 0;
}

}  // namespace

int run_rm(CommandLine& command) {
  StoreClientOptions options;
  std::string url;
  bool recursive = false;
  bool whole_bucket = false;
  command.json_flag();
  command.positional("OBJECT", "s3://BUCKET/KEY, or with -r s3://BUCKET/FOLDER", url);
  command.flag("-r,--recursive", "Delete all the objects in this folder", recursive);
  command.flag("--whole-bucket", "Let -r take s3://BUCKET, and so delete all its objects",
               whole_bucket);
  options.declare(command);
  if (!command.parse()) return 0;

  ObjectName name = parse_s3_url(url);
  // A script's s3://BUCKET/$RUN is this when the variable is unset.
  if (name.key.empty() && !(recursive && whole_bucket)) {
    throw Error(Fault::invalid_argument, quote(url) + " names a whole bucket",
                "give a key, or -r --whole-bucket to delete all its objects");
  }
  Client client(options.settings());
  if (recursive) name = as_folder(name);
  const std::vector<ListEntry> objects =
      recursive ? objects_in_folder(client, name)
                : std::vector<ListEntry>{{name.key, false, client.size_of(name)}};
  if (options.launch.dry_run) return print_doomed(command, name.bucket, objects);

  defer_interruptions();
  Progress progress;
  Tally tally(progress);
  for (const ListEntry& object : objects) {
    const ObjectName doomed{name.bucket, object.key};
    tally.attempt(client, doomed, [&] {
      progress.show("deleting", static_cast<double>(tally.objects()),
                    static_cast<double>(objects.size()));
      client.remove(doomed);
      return object.bytes;
    });
  }
  return tally.report(command.json(), nlohmann::json::object(),
                      fmt::format("{}: deleted {} ({})\n", printable(name.url()),
                                  count_objects(tally.objects()), format_bytes(tally.bytes())));
}

}  // namespace ringrun::detail::store
