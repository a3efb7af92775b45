#include "launcher/daemon/stacks/stack_batch.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "launcher/daemon/protocol.hpp"
#include "launcher/process/children.hpp"
#include "launcher/process/pipe_ends.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::milliseconds kSamplingLimit{1200};
constexpr std::chrono::milliseconds kPatienceAfterCrash{600};
constexpr std::chrono::milliseconds kPatienceWithTheLiving{1200};

std::string unwinder_path() {
  std::string path = own_program_path();
  path.resize(path.rfind('/'));
  return path + "/../libexec/ringrun/ringrun-unwinder";
}

}  // namespace

StackBatch::StackBatch(asio::io_context& io, const std::vector<int>& ranks, bool is_of_crash,
                       Events events)
    : io_(io),
      is_of_crash_(is_of_crash),
      events_(std::move(events)),
      sampling_limit_(io),
      patience_(io),
      deadline_(io) {
  for (const int rank : ranks) parts_[rank];
  sampling_limit_.after(kSamplingLimit, [this] { start_unwinder(); });
  deadline_.after(to_duration(control::kTakingStacksSeconds), [this] { finish(); });
}

StackBatch::~StackBatch() { signal_child(unwinder_, SIGKILL); }

void StackBatch::take_sample(int rank, ThreadSample sample) {
  if (is_unwinding_) return;
  parts_.at(rank).sample = std::move(sample);
  if (++samples_ == parts_.size()) sampling_limit_.after({}, [this] { start_unwinder(); });
}

void StackBatch::take_python_frames(int rank, std::string_view frames) {
  const auto found = parts_.find(rank);
  if (found == parts_.end() || !found->second.python_frames.empty()) return;
  for (const std::string_view frame : split(frames, '\0')) {
    if (!frame.empty()) found->second.python_frames.emplace_back(frame);
  }
  if (std::exchange(found->second.awaits_python, false)) finish_if_complete();
}

void StackBatch::start_unwinder() {
  is_unwinding_ = true;
  // With no variables, libdw knows no debuginfod server either.
  SpawnRequest request{.path = unwinder_path(), .parent_death_signal = SIGKILL};
  request.arguments = {request.path};
  std::string input;
  for (const auto& [rank, part] : parts_) {
    const ThreadSample& sample = part.sample;
    if (!sample.registers) continue;
    const auto memory = static_cast<int>(request.descriptors.size()) + STDERR_FILENO + 1;
    request.descriptors.emplace_back(memory, sample.memory.get());
    append_sample(input,
                  {rank, sample.thread, memory, sample.obstacle.empty(), is_of_crash_,
                   sample.stack_top.size(), *sample.registers},
                  sample.stack_top);
  }
  // To write past `ulimit -f`, even to a file in memory, would kill the daemon.
  rlimit file_bytes{};
  ::getrlimit(RLIMIT_FSIZE, &file_bytes);
  if (input.empty() || input.size() > file_bytes.rlim_cur) return finish();
  try {
    const Descriptor samples = control::make_sealed_file("ringrun-samples", input);
    Pipe output = make_pipe();
    request.descriptors.insert(request.descriptors.end(),
                               {{STDIN_FILENO, samples.get()},
                                {STDOUT_FILENO, output.writer.get()},
                                {STDERR_FILENO, samples.get()}});  // which takes no writes
    output_.emplace(io_, non_blocking(std::move(output.reader)));
    unwinder_ = spawn(request);
  } catch (const Error&) {
    return finish();
  }
  output_->when_readable([this] { read_unwinder(); });
  patience_.after(is_of_crash_ ? kPatienceAfterCrash : kPatienceWithTheLiving, [this] {
    is_out_of_patience_ = true;
    finish_if_complete();
  });
}

void StackBatch::read_unwinder() {
  const std::optional<std::string_view> bytes = read_available(output_->descriptor());
  if (bytes && bytes->empty()) {
    unwinder_ = 0;
  } else {
    unread_ += bytes.value_or("");
    output_->when_readable([this] { read_unwinder(); });
  }
  while (std::optional<UnwoundStack> stack = take_unwound_stack(unread_)) {
    const auto found = parts_.find(stack->rank);
    if (found == parts_.end()) continue;
    Part& part = found->second;
    if (!part.unwound && stack->end == StackEnd::python && !is_of_crash_)
      part.awaits_python = events_.ask_for_python_frames(stack->rank);
    part.unwound = std::move(stack);
  }
  finish_if_complete();
}

void StackBatch::finish_if_complete() {
  const bool is_complete = std::ranges::all_of(parts_, [this](const auto& entry) {
    const Part& part = entry.second;
    if (!is_out_of_patience_) return unwinder_ == 0 && !part.awaits_python;
    return unwinder_ == 0 || part.unwound || !part.sample.registers;
  });
  if (is_complete) finish();
}

control::Stack StackBatch::Part::lines() const {
  if (!sample.registers) return {fmt::format("({})", sample.obstacle)};
  if (!unwound) return {"(libexec/ringrun/ringrun-unwinder could not run, or was too slow)"};
  control::Stack all = unwound->frames;
  if (unwound->end == StackEnd::python) {
    all.insert(all.end(), python_frames.begin(), python_frames.end());
    if (python_frames.empty())
      all.emplace_back("(Python, which could not be asked for its frames)");
  } else if (unwound->end == StackEnd::unknown) {
    all.push_back(fmt::format("(no more are known{}{})", sample.obstacle.empty() ? "" : ": ",
                              sample.obstacle));
  }
  return all;
}

void StackBatch::finish() {
  std::map<int, control::Stack> by_rank;
  for (const auto& [rank, part] : parts_) by_rank[rank] = control::fit_stack(part.lines());
  const auto on_done = events_.on_done;
  on_done(by_rank);
}

}  // namespace ringrun::detail
