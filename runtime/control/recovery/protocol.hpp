// What ranks and their coordinator say so that a job goes on. A rank's part is a request for
// Service::recovery, and the coordinator's is its answer or news for all ranks.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime/control/diagnosis/rank_set.hpp"
#include "runtime/control/services/service.hpp"

namespace ringrun::detail::control {

// Of the ballot that ends every rank's start-up. No communicator has it.
inline constexpr std::uint64_t kStartUpContext = 0;

// One member's part in an agreement. It is answered once every member has voted or is lost.
struct Vote {
  std::uint64_t context = 0;
  std::uint64_t number = 0;  // among the communicator's ballots
  RankSet members;
  std::uint64_t flags = UINT64_MAX;
  int acknowledged_losses = 0;  // the first so many among the members
  std::vector<std::uint64_t> proposal{};
};

// The same for all voters.
struct Decision {
  std::uint64_t flags = UINT64_MAX;       // those that all voters set
  std::vector<int> lost_members{};        // in the order of their loss
  int acknowledged_losses = 0;            // by all voters
  std::vector<std::uint64_t> proposal{};  // the first voter's
};

struct Revocation {
  std::uint64_t context = 0;
};

// It ends the job, unless the peer turns out to be lost.
struct BrokenLink {
  int peer = 0;
  std::string text;
};

// The program does not handle a loss, and so the job ends with that loss as its verdict.
struct GivingUp {
  std::string text;
};

using RecoveryRequest = std::variant<Vote, Revocation, BrokenLink, GivingUp>;

// All ranks get all news, in one order, and before any decision that follows from it.
struct News {
  std::vector<int> lost_ranks{};
  bool may_be_running = false;        // their host is only silent, or leaving
  std::uint64_t revoked_context = 0;  // or 0
};

// The readers throw unless the text is well formed and every rank is below `size`.
ServiceRequest write_recovery_request(const RecoveryRequest& request);
RecoveryRequest read_recovery_request(const ServiceRequest& request, int size);
std::string write_decision(const Decision& decision);
Decision read_decision(std::string_view text, int size);
std::string write_news(const News& news);
News read_news(std::string_view text, int size);

}  // namespace ringrun::detail::control
