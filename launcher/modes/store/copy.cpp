// `store get` and `store put`.
#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/log.hpp"
#include "launcher/modes/common/report/format.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/common/report/progress.hpp"
#include "launcher/modes/store/local_file.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {
namespace {

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// The flags, the progress line and the result, which are the same in both directions.
class Copy {
 public:
  explicit Copy(CommandLine& command) : command_(command) { command.json_flag(); }

  // Returns false if there is nothing to copy, after --help or --dry-run.
  bool parse() {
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

  void run(const std::string& from, const std::string& to, bool owns_output,
           const std::function<TransferResult(Client&)>& move) {
    Progress progress;
    const std::string activity = printable(fmt::format("{} -> {}", from, to));
    ClientSettings settings = options_.settings();
    settings.checksums = !no_checksum_;
    settings.on_progress = [&](std::uint64_t done, std::uint64_t total) {
      stop_if_interrupted();
      progress.show(fmt::format("{} of {}", format_bytes(done), activity),
                    static_cast<double>(done), static_cast<double>(total));
    };
    Client client(settings);
    const auto start = std::chrono::steady_clock::now();
    const TransferResult transfer = move(client);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    progress.clear();
    if (!transfer.by_rdma() && settings.rdma.choice != PathChoice::http) {
      log_notice("the data went over HTTP: " + printable(transfer.http_reason));
    }
    if (owns_output) report(activity, transfer, took.count());
  }

 private:
  void report(const std::string& activity, const TransferResult& transfer, double seconds) const {
    const double rate = static_cast<double>(transfer.bytes) / seconds;
    if (!command_.json()) {
      return print_text(
          fmt::format("{}: {} in {} ({}) over {}\n", activity, format_bytes(transfer.bytes),
                      format_microseconds(seconds * 1e6), format_bytes_per_second(rate),
                      transfer.by_rdma() ? "RDMA" : "HTTP"));
    }
    nlohmann::json document{
        {"bytes", transfer.bytes}, {"data_path", transfer.by_rdma() ? "rdma" : "http"},
        {"http_reason", nullptr},  {"etag", transfer.etag},
        {"seconds", seconds},      {"bytes_per_second", rate}};
    if (!transfer.by_rdma()) document["http_reason"] = transfer.http_reason;
    print_json(document);
  }

  CommandLine& command_;
  StoreClientOptions options_;
  bool no_checksum_ = false;
};

}  // namespace

int run_get(CommandLine& command) {
  Copy copy(command);
  std::string url;
  std::string path;
  ByteRange range{0, UINT64_MAX};
  command.positional("OBJECT", "s3://BUCKET/KEY", url);
  command.positional("FILE", "The file or folder to write to, or - for standard output", path);
  command.bytes("--offset", "Start at this byte", range.offset);
  command.bytes("--length", "Read at most this much", range.bytes);
  if (!copy.parse()) return 0;

  const ObjectName name = parse_s3_url(url);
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
  command.positional("FILE", "The file to read, or - for standard input", path);
  command.positional("OBJECT", "s3://BUCKET/KEY; after a final slash comes the file's name", url);
  command.flag("--create-bucket", "Create the bucket if it is missing", create_bucket);
  if (!copy.parse()) return 0;

  ObjectName name = parse_s3_url(url);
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
