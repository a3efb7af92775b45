#include "bindings/mpi/requests/search.hpp"

#include <algorithm>
#include <vector>

#include "base/per_thread.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/request.hpp"
#include "runtime/messages.hpp"

namespace ringrun::detail::mpi {
namespace {

// An array of up to this many is always read whole, from its start. A longer one is read in
// stretches of this many, and its messages are watched, so that they tell when they are done.
constexpr std::size_t kStretch = 64;

struct SearchMemory {
  std::size_t next_index = 0;  // in a long array
  std::vector<int> found;
};

ringrun_request* unfinished_of(MPI_Request handle) {
  const Request* request = find_object<Request>(handle);
  return request != nullptr ? request->unfinished() : nullptr;
}

Wait describe_any_of(std::span<const MPI_Request> handles) {
  std::vector<ringrun_request*> natives(handles.size());
  std::ranges::transform(handles, natives.begin(), unfinished_of);
  return describe_any(natives, running_runtime()->journal());
}

// Its functions run under the engine's lock, where an exception would end the job.
class Search {
 public:
  Search(std::span<const MPI_Request> handles, Wanted wanted)
      : handles_(handles), wanted_(wanted), is_long_(handles.size() > kStretch) {
    memory_.found.clear();
    if (!is_long_ || memory_.next_index >= handles.size()) memory_.next_index = 0;
  }

  Runtime& runtime() const { return runtime_; }

  void find(bool blocks) {
    // Requests that are ready at once must not keep the others from ever being so.
    if (wanted_ == Wanted::some) runtime_.loop().step();
    if (take_watches() || (is_long_ && blocks ? read_between_steps() : read_all())) return;
    if (!has_pending_) return;
    if (blocks) {
      // The loop may ask again after a yes, and a request must not be listed twice.
      const auto has_found = [this] {
        return !memory_.found.empty() || take_watches() || read_all();
      };
      wait_until(runtime_.loop(), runtime_.journal(), has_found,
                 [this] { return describe_any_of(handles_); });
    } else if (wanted_ == Wanted::any) {
      runtime_.loop().step();
      if (!take_watches()) read_all();
    }
  }

  void note_test_of_any() const {
    if (!has_pending_ && memory_.found.empty()) return;
    note_test(
        runtime_, !memory_.found.empty(), [this] { return describe_any_of(handles_); },
        handles_.size());
  }

  // After are_all_ready().
  void note_test_of_all(bool are_ready) const {
    note_test(runtime_, are_ready,
              [this] { return describe_any_of(handles_.subspan(memory_.next_index, 1)); });
  }

  void find_any_active() {
    for (std::size_t index = 0; index < handles_.size() && memory_.found.empty(); ++index) {
      const Request* request = find_object<Request>(handles_[index]);
      if (request != nullptr && request->active) memory_.found.push_back(static_cast<int>(index));
    }
  }

  FoundRequests result() const {
    std::vector<int>& found = memory_.found;
    if (found.size() > 1 && is_long_) {
      std::ranges::sort(found);
      found.erase(std::unique(found.begin(), found.end()), found.end());
    }
    return {has_pending_ || !found.empty(), found};
  }

  // It stays at a request that cannot end, so the next call does not pass the others again.
  bool are_all_ready() {
    for (std::size_t read = 0; read < handles_.size(); ++read, advance()) {
      if (unfinished_at(memory_.next_index) != nullptr) return false;
    }
    return true;
  }

 private:
  ringrun_request* unfinished_at(std::size_t index) const { return unfinished_of(handles_[index]); }

  void advance() {
    if (++memory_.next_index == handles_.size()) memory_.next_index = 0;
  }
  bool has_enough() const { return wanted_ == Wanted::any && !memory_.found.empty(); }

  void look_at(std::size_t index) {
    if (handles_[index] == MPI_REQUEST_NULL) return;
    const Request* request = find_object<Request>(handles_[index]);
    if (request != nullptr && !request->active) return;
    if (ringrun_request* unfinished = unfinished_at(index)) {
      has_pending_ = true;
      if (is_long_) unfinished->transfer.watch = static_cast<int>(index);
    } else {
      memory_.found.push_back(static_cast<int>(index));
    }
  }

  // These return whether anything has been found.
  bool read(std::size_t count) {
    for (; count > 0 && !has_enough(); --count, advance()) look_at(memory_.next_index);
    return !memory_.found.empty();
  }
  bool read_all() { return read(handles_.size()); }

  // A watch may be from another array, so it is only a hint.
  bool take_watches() {
    if (!is_long_) return false;
    std::vector<int>& watches = runtime_.messenger().matcher().finished_watches();
    for (; !watches.empty() && !has_enough(); watches.pop_back()) {
      if (watches.back() < std::ssize(handles_)) look_at(watches.back());
    }
    // One that is not watched gets its turn in the end.
    return !memory_.found.empty() && read(kStretch);
  }

  // The awaited message often comes long before the whole array has been read.
  bool read_between_steps() {
    for (std::size_t passed = 0; passed < handles_.size(); passed += kStretch) {
      if (read(kStretch)) return read_all();
      if (has_pending_) runtime_.loop().step();
      if (take_watches()) return true;
    }
    return false;
  }

  Runtime& runtime_ = *running_runtime();
  SearchMemory& memory_ = per_thread<SearchMemory>();
  std::span<const MPI_Request> handles_;
  Wanted wanted_;
  bool is_long_;
  bool has_pending_ = false;
};

}  // namespace

FoundRequests find_ready(std::span<const MPI_Request> handles, Wanted wanted, bool blocks) {
  Search search(handles, wanted);
  try {
    search.runtime().with_engine([&] {
      search.find(blocks);
      if (!blocks) search.note_test_of_any();
    });
  } catch (const Error&) {
    search.find_any_active();
  }
  return search.result();
}

bool are_few_and_pending(std::span<const MPI_Request> handles) {
  const auto are_pending = [handles] {
    bool has_pending = false;
    for (MPI_Request handle : handles) {
      if (handle == MPI_REQUEST_NULL) continue;
      const Request* request = find_object<Request>(handle);
      if (request == nullptr || request->unfinished() == nullptr) return false;
      has_pending = true;
    }
    return has_pending;
  };
  if (handles.size() > kStretch) return false;
  Runtime& runtime = *running_runtime();
  bool pending = false;
  try {
    runtime.with_engine([&] {
      if (!are_pending()) return;
      const std::uint64_t movements = runtime.messenger().movements();
      runtime.loop().step();
      pending = runtime.messenger().movements() == movements || are_pending();
      if (pending)
        note_test(
            runtime, false, [handles] { return describe_any_of(handles); }, handles.size());
    });
  } catch (const Error&) {
    return false;
  }
  return pending;
}

bool are_all_ready(std::span<const MPI_Request> handles) {
  Search search(handles, Wanted::some);
  bool are_ready = false;
  try {
    search.runtime().with_engine([&] {
      if (!search.are_all_ready()) search.runtime().loop().step();
      are_ready = search.are_all_ready();
      search.note_test_of_all(are_ready);
    });
  } catch (const Error&) {
    return true;
  }
  return are_ready;
}

}  // namespace ringrun::detail::mpi
