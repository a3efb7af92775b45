#include "bindings/mpi/io/tuning.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// On one host a window stays in the cache until it is written. Between hosts a round costs more,
// and servers want long requests.
constexpr std::int64_t kOneHostWindowBytes = kMiB;
constexpr std::int64_t kManyHostsWindowBytes = 16 * kMiB;
constexpr std::int64_t kLargestWindowBytes = kGiB;
constexpr std::int64_t kLeastDefaultStripeBytes = kMiB;
// A kernel runs one write to a file at a time, so more would only share the copying.
constexpr int kOneHostAggregators = 4;

// In the order of Choice.
constexpr std::array<std::string_view, 3> kChoiceWords{"disable", "automatic", "enable"};
constexpr std::array<std::pair<std::string_view, std::int64_t Tuning::*>, 4> kChoiceHints{{
    {"romio_cb_read", &Tuning::aggregate_reads},
    {"romio_cb_write", &Tuning::aggregate_writes},
    {"romio_ds_read", &Tuning::sieve_reads},
    {"romio_ds_write", &Tuning::map_writes},
}};
constexpr std::string_view kSyncOnCloseKey = "ringrun_sync_on_close";

std::string_view hint_value(const Hints& hints, std::string_view key) {
  const std::string* value = hints.find(key);
  return value != nullptr ? trim(*value) : std::string_view();
}

std::optional<std::int64_t> positive_number(std::string_view text, int base = 10) {
  std::int64_t number = 0;
  const char* const end = text.data() + text.size();
  const bool is_whole = std::from_chars(text.data(), end, number, base).ptr == end;
  return is_whole && number > 0 ? std::optional(number) : std::nullopt;
}

// Of cb_config_list, only the form for all hosts is followed: "*:2" or "*:*".
std::optional<std::int64_t> aggregators_in_list(std::string_view list, GroupShape group) {
  if (!list.starts_with("*:")) return std::nullopt;
  if (list == "*:*") return group.ranks;
  const std::optional<std::int64_t> per_host = positive_number(list.substr(2));
  if (!per_host) return std::nullopt;
  return std::min<std::int64_t>(*per_host, group.ranks) * group.hosts;
}

}  // namespace

Tuning default_tuning(GroupShape group, MPI_Count preferred_block_bytes) {
  const bool is_one_host = group.hosts == 1;
  const auto stripe_bytes = std::clamp<std::int64_t>(
      preferred_block_bytes, kLeastDefaultStripeBytes, kManyHostsWindowBytes);
  return {.window_bytes =
              is_one_host ? std::max(kOneHostWindowBytes, stripe_bytes) : kManyHostsWindowBytes,
          .stripe_bytes = stripe_bytes,
          .aggregators = is_one_host ? std::min(group.ranks, kOneHostAggregators) : group.hosts};
}

void apply_hints(const Hints& hints, GroupShape group, Tuning& tuning) {
  const auto take = [](std::int64_t& field, std::optional<std::int64_t> number, std::int64_t most) {
    if (number) field = std::min(*number, most);
  };
  const auto number_in = [&](std::string_view key) {
    return positive_number(hint_value(hints, key));
  };
  take(tuning.window_bytes, number_in("cb_buffer_size"), kLargestWindowBytes);
  take(tuning.stripe_bytes, number_in("striping_unit"), kLargestWindowBytes);
  take(tuning.stripe_bytes, number_in("cb_block_size"), kLargestWindowBytes);
  take(tuning.aggregators, aggregators_in_list(hint_value(hints, "cb_config_list"), group),
       group.ranks);
  take(tuning.aggregators, number_in("cb_nodes"), group.ranks);

  const std::string_view buffering = hint_value(hints, "collective_buffering");
  if (buffering == "true" || buffering == "false") {
    tuning.aggregate_reads = tuning.aggregate_writes = buffering == "true" ? kAutomatic : kDisabled;
  }
  for (const auto& [key, field] : kChoiceHints) {
    const auto* const word = std::ranges::find(kChoiceWords, hint_value(hints, key));
    if (word != kChoiceWords.end()) tuning.*field = word - kChoiceWords.begin();
  }
  const std::string_view syncs = hint_value(hints, kSyncOnCloseKey);
  if (syncs == "true" || syncs == "false") {
    tuning.sync_on_close = syncs == "true" ? kEnabled : kDisabled;
  }
}

Hints hints_in_use(const Tuning& tuning) {
  Hints hints;
  hints.set("cb_buffer_size", std::to_string(tuning.window_bytes));
  hints.set("cb_block_size", std::to_string(tuning.stripe_bytes));
  hints.set("cb_nodes", std::to_string(tuning.aggregators));
  const bool buffers = tuning.aggregate_reads != kDisabled || tuning.aggregate_writes != kDisabled;
  hints.set("collective_buffering", buffers ? "true" : "false");
  for (const auto& [key, field] : kChoiceHints) hints.set(key, kChoiceWords.at(tuning.*field));
  hints.set(kSyncOnCloseKey, tuning.sync_on_close == kEnabled ? "true" : "false");
  return hints;
}

Hints with_site_hints(const Hints& given) {
  constexpr std::size_t kLongestHintsFileBytes = 64 * kKiB;
  const char* const path = std::getenv("ROMIO_HINTS");
  if (path == nullptr || *path == '\0') return given;
  Hints hints = given;
  try {
    const std::string text = read_file(path, kLongestHintsFileBytes);
    for (std::string_view line : split(text, '\n')) {
      line = trim(line);
      const std::size_t gap = line.find_first_of(" \t");
      if (gap != std::string_view::npos && hints.find(line.substr(0, gap)) == nullptr) {
        hints.set(line.substr(0, gap), trim(line.substr(gap)));
      }
    }
  } catch (const Error& error) {
    warn_once("ROMIO_HINTS", std::string("ROMIO_HINTS is ignored: ") + error.what());
  }
  return hints;
}

unsigned permissions_in(const Hints& hints) {
  return positive_number(hint_value(hints, "file_perm"), 8).value_or(0666) & 0777;
}

}  // namespace ringrun::detail::mpi::io
