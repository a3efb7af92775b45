// What a process tells those of other worlds, so that they can name it and reach it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/worlds/contact.hpp"
#include "runtime/worlds/process_id.hpp"

namespace ringrun::detail {

// Of the text for one card.
inline constexpr std::size_t kMostCardBytes = kMostContactBytes + 176;

struct Card {
  ProcessId id;
  std::uint64_t job = 0;  // the same for all worlds of a launcher
  int world_number = 0;   // in that job
  int host_number = 0;    // the same for ranks of its world that share a host
  std::string host;
  Contact door;
};

// All worlds of a job have one secret, and this is a public number for it.
std::uint64_t job_number_of(const control::JobKey& key);

// A line for each card, so that texts can be joined. Payload is not encrypted, so cards for readers
// in this job are sealed: their keys are hidden with `seal`, the job's secret. It may be null.
std::string write_cards(const std::vector<Card>& cards, const control::JobKey* seal);
// Throws if the text is malformed.
std::vector<Card> read_cards(std::string_view text, const control::JobKey& seal);

}  // namespace ringrun::detail
