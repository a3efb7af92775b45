// MSCCL XML, in the dialects of MSCCL 1, Azure's executor and RCCL. A thread block is a lane, and
// steps keep their numbers.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/verifier/verifier.hpp"

namespace ringrun::detail {

inline constexpr std::size_t kMaxXmlBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMaxXmlElements = 8'000'000;

struct CheckedXml {
  Schedule schedule;
  Verification verification;
};

// Reads and verifies. Text that is not a schedule throws Fault::invalid_argument, naming `file` and
// the line. An incorrect schedule is returned with its problems.
CheckedXml read_msccl(std::string text, const std::string& file);

// The same schedule in steps that MSCCL has: a lane then has at most one stream each way, both on
// one channel. Throws Fault::unsupported for boards, peers' buffers and signals.
Schedule to_thread_blocks(const Schedule& schedule);

// Takes a schedule of that form, and hands out its text piece by piece.
void write_msccl(const Schedule& schedule, const std::function<void(std::string_view)>& take);

// What every GPU executor allows: steps in a thread block, and thread blocks that send, or that
// receive, on a channel.
inline constexpr int kPortableBlockSteps = 64;
inline constexpr int kPortableChannelBlocks = 32;

// As on the command line.
inline constexpr std::array<std::string_view, 3> kExecutorKeys{"msccl", "azure", "rccl"};

struct ExecutorFit {
  std::string_view key;
  std::string_view executor;
  std::string exceeded;  // the first of its limits that the schedule exceeds, or empty
};

// Compares a schedule of that form with the limits in the source of MSCCL's GPU executors.
std::vector<ExecutorFit> fit_gpu_executors(const Schedule& schedule);

}  // namespace ringrun::detail
