// `store get` and `store put`.
#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/store/folders.hpp"
#include "launcher/modes/store/local_file.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {
namespace {

// The flags, the progress line and the result, which are the same in both directions.
class Copy {
 public:
  explicit Copy(CommandLine& command) : command_(command) { command.json_flag(); }

  // Returns false if there is nothing to copy, after --help or --dry-run.
  bool parse() {
    command_.flag("-r,--recursive", "Copy all that is in a folder", is_recursive_);
    command_.flag("--no-checksum", "Neither send a checksum nor check one", no_checksum_);
    options_.declare(command_);
    if (!command_.parse()) return false;
    if (options_.launch.dry_run) {
      print_hosts(command_);
      return false;
    }
    defer_interruptions();
    return true;
  }

  bool is_recursive() const { return is_recursive_; }

  void run(const std::string& from, const std::string& to, bool owns_output,
           const std::function<TransferResult(Client&)>& move) {
    Client client = begin(from, to, [this](auto done, auto total) { show(done, total); });
    const TransferResult transfer = move(client);
    nlohmann::json document = finish(transfer);
    document["etag"] = transfer.etag;
    if (!owns_output) return;
    command_.json() ? print_json(document) : print_text(line_for("", transfer));
  }

  int run_on_folder(const std::string& from, const std::string& to,
                    const std::function<void(FolderCopy&)>& move) {
    if (from == "-" || to == "-") {
      throw Error(Fault::invalid_argument, "-r takes a folder, not a standard stream");
    }
    Tally tally(progress_);
    std::optional<FolderCopy> copy;
    Client client =
        begin(from, to, [&](auto done, auto) { show(tally.bytes() + done, copy->total_bytes()); });
    move(copy.emplace(client, tally));
    const TransferResult all{.bytes = tally.bytes(), .http_reason = copy->http_reason()};
    nlohmann::json document = finish(all);
    return tally.report(command_.json(), std::move(document),
                        line_for(count_objects(tally.objects()) + ", ", all));
  }

 private:
  Client begin(const std::string& from, const std::string& to,
               std::function<void(std::uint64_t, std::uint64_t)> on_progress) {
    activity_ = printable(fmt::format("{} -> {}", from, to));
    ClientSettings settings = options_.settings();
    settings.checksums = !no_checksum_;
    settings.on_progress = std::move(on_progress);
    start_ = std::chrono::steady_clock::now();
    return Client(std::move(settings));
  }

  void show(std::uint64_t done, std::uint64_t total) {
    stop_if_interrupted();
    progress_.show(fmt::format("{} of {}", format_bytes(done), activity_),
                   static_cast<double>(done), static_cast<double>(total));
  }

  nlohmann::json finish(const TransferResult& transfer) {
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    progress_.clear();
    if (!transfer.by_rdma() && path_choice_of(options_.launch.runtime) != PathChoice::http) {
      log_notice("the data went over HTTP: " + printable(transfer.http_reason));
    }
    nlohmann::json document{{"bytes", transfer.bytes},
                            {"data_path", transfer.by_rdma() ? "rdma" : "http"},
                            {"http_reason", nullptr},
                            {"seconds", seconds_},
                            {"bytes_per_second", static_cast<double>(transfer.bytes) / seconds_}};
    if (!transfer.by_rdma()) document["http_reason"] = transfer.http_reason;
    return document;
  }

  std::string line_for(const std::string& objects, const TransferResult& transfer) const {
    return fmt::format("{}: {}{} in {} ({}) over {}\n", activity_, objects,
                       format_bytes(transfer.bytes), format_microseconds(seconds_ * 1e6),
                       format_bytes_per_second(static_cast<double>(transfer.bytes) / seconds_),
                       transfer.by_rdma() ? "RDMA" : "HTTP");
  }

  CommandLine& command_;
  StoreClientOptions options_;
  bool is_recursive_ = false;
  bool no_checksum_ = false;
  Progress progress_;
  std::string activity_;
  std::chrono::steady_clock::time_point start_;
  double seconds_ = 0;
};

}  // namespace

int run_get(CommandLine& command) {
  Copy copy(command);
  std::string url;
  std::string path;
  ByteRange range{0, UINT64_MAX};
  command.positional("OBJECT", "s3://BUCKET/KEY, or with -r s3://BUCKET/FOLDER", url);
  command.positional("FILE", "The file or folder to write to, or - for standard output", path);
  command.bytes("--offset", "Start at this byte", range.offset);
  command.bytes("--length", "Read at most this much", range.bytes);
  if (!copy.parse()) return 0;

  const ObjectName name = parse_s3_url(url);
  if (copy.is_recursive()) {
    if (command.given("--offset") || command.given("--length")) {
      throw Error(Fault::invalid_argument, "--offset and --length are for one object, not for -r");
    }
    const ObjectName prefix = as_folder(name);
    return copy.run_on_folder(prefix.url(), path, [&](FolderCopy& all) { all.get(prefix, path); });
  }
  const bool to_standard_output = path == "-" || path == "/dev/stdout";
  if (to_standard_output && command.json()) {
    throw Error(Fault::invalid_argument, "--json and the object cannot share standard output",
                "give a file");
  }
  if (is_local_folder(path)) path += (path.ends_with('/') ? "" : "/") + last_part(name.key);
  DestinationFile file(path);
  copy.run(url, path, !to_standard_output, [&](Client& client) {
    TransferResult done =
        client.read_to(name, range, [&](std::string_view data) { file.write(data); });
    file.commit();
    return done;
  });
  return 0;
}

int run_put(CommandLine& command) {
  Copy copy(command);
  std::string path;
  std::string url;
  bool create_bucket = false;
  bool follow_links = false;
  command.positional("FILE", "The file to read, - for standard input, or with -r a folder", path);
  command.positional("OBJECT", "s3://BUCKET/KEY; after a final slash comes the file's name", url);
  command.flag("--create-bucket", "Create the bucket if it is missing", create_bucket);
  command.flag("--follow-links", "With -r, follow links that lead out of the folder too",
               follow_links);
  if (!copy.parse()) return 0;

  ObjectName name = parse_s3_url(url);
  if (copy.is_recursive()) {
    const ObjectName prefix = as_folder(name);
    return copy.run_on_folder(path, prefix.url(), [&](FolderCopy& all) {
      all.put(path, prefix, follow_links, create_bucket);
    });
  }
  if (name.key.empty() || name.key.ends_with('/')) {
    if (path == "-") throw Error(Fault::invalid_argument, quote(url) + " has no key", "give one");
    name.key += last_part(path);
  }
  SourceFile file(path);
  copy.run(path, name.url(), true, [&](Client& client) {
    if (create_bucket) client.create_bucket(name.bucket);
    return client.write_from(
        name, [&](std::span<char> buffer) { return file.read(buffer); }, file.expected_bytes());
  });
  return 0;
}

}  // namespace ringrun::detail::store
