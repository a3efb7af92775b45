// Making and freeing windows. Each member gets its own memory ready, and one all-gather tells the
// others where that is. A member that lacks memory takes part all the same, so that all fail.
#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <numeric>

#include "base/log.hpp"
#include "bindings/mpi/rma/api.hpp"
#include "bindings/mpi/rma/host_memory.hpp"
#include "bindings/mpi/rma/service.hpp"
#include "bindings/mpi/rma/waiting.hpp"

namespace ringrun::detail::mpi {
namespace rma {
namespace {

constexpr std::string_view kNoncontiguousKey = "alloc_shared_noncontig";

// What a member tells the others.
struct Member {
  MPI_Aint bytes = 0;
  MPI_Aint disp_unit = 1;
  HeapAddress control;
  HeapAddress memory;
  Exposure exposure;
  bool lacks_memory = false;

  bool can_be_mapped(int flavor) const {
    return control.extent.bytes != 0 && flavor != MPI_WIN_FLAVOR_DYNAMIC &&
           (bytes == 0 || memory.extent.bytes != 0);
  }
};

// Its memory must stay until no survivor uses it, and only a vote tells that whoever is lost.
bool is_freed_by_vote(const Window& window) {
  return environment.runtime->options().continues_on_failure && !window.comm->native->spans_worlds;
}

void await_all_members(const Window& window) {
  if (is_freed_by_vote(window)) {
    int unused = 0;
    return check(ringrun_comm_agree(window.comm->native, &unused));
  }
  // A barrier would match another member's fence, where this gets a verdict.
  std::uint32_t unused = 0;
  check(ringrun_all_reduce(window.comm->native, &unused, &unused, 1, RINGRUN_U32, RINGRUN_MAX,
                           nullptr));
}

class WindowMaker {
 public:
  WindowMaker(int flavor, MPI_Aint bytes, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm);

  void use_memory(void* base);
  void allocate_memory();
  void allocate_shared_memory();
  // Returns the base of this rank's part.
  void* finish(MPI_Win& handle);

 private:
  template <typename Value>
  std::vector<Value> gather(const Value& own) const;
  std::vector<Member> introduce();
  template <typename Work>
  void note_failure_of(Work work);
  void* allocate(Block& block, std::size_t bytes, std::size_t alignment_bytes);
  void share_without_segment(std::size_t total_bytes);
  HeapAddress locate(const void* data, std::size_t bytes) const;
  std::byte* map(const HeapAddress& address);
  bool shares_segment() const { return std::ssize(window_->local_ranks) == window_->size - 1; }
  void expose(std::size_t usable_bytes);
  void check_members(const std::vector<Member>& members) const;
  void map_members(const std::vector<Member>& members);
  void lay_out_from(std::byte* next);

  const Comm& parent_;
  const Hints& given_hints_;
  const std::size_t alignment_bytes_;
  Runtime& runtime_ = *running_runtime();
  Ref<Window> window_;
  Member own_;
  bool has_verbs_peer_ = false;
  bool is_held_by_first_ = false;  // rank 0 has the memory of all
  std::exception_ptr failure_;
};

WindowMaker::WindowMaker(int flavor, MPI_Aint bytes, MPI_Aint disp_unit, MPI_Info info,
                         MPI_Comm comm)
    : parent_(intracomm_of(comm)),
      given_hints_(hints_of(info)),
      alignment_bytes_(alignment_bytes_in(given_hints_)),
      own_{.bytes = bytes, .disp_unit = disp_unit} {
  if (bytes < 0) fail_value(MPI_ERR_SIZE, "the size", bytes, "must not be negative");
  if (disp_unit <= 0)
    fail_value(MPI_ERR_DISP, "the displacement unit", disp_unit, "must be positive");
  refuse_in_operator();
  window_ = Ref<Window>::create();
  Window& window = *window_;
  window.comm = private_duplicate(parent_);
  window.context = window.comm->native->engine.group().context;
  window.flavor = flavor;
  window.size = parent_.size;
  window.rank = parent_.rank;
  window.world_rank = window.world_rank_of(window.rank);
  window.targets = std::make_unique<Target[]>(window.size);

  window.ranks_by_world_rank.resize(window.size);
  std::iota(window.ranks_by_world_rank.begin(), window.ranks_by_world_rank.end(), 0);
  std::ranges::sort(window.ranks_by_world_rank, {},
                    [&window](int rank) { return window.world_rank_of(rank); });
  for (const int world_rank : members_of(parent_)) {
    if (world_rank == window.world_rank) continue;
    const TransportKind transport = runtime_.wiring().transport_to(world_rank);
    has_verbs_peer_ |= transport == TransportKind::verbs;
    if (transport == TransportKind::shm) {
      window.local_ranks.push_back(runtime_.wiring().local_rank_of(world_rank));
    }
  }

  const std::size_t control_bytes = Control::bytes_for(window.size);
  if (void* const block = allocate(window.own_control, control_bytes, alignof(Control))) {
    window.targets[window.rank].control = new (block) Control(window.size);
    own_.control = locate(block, control_bytes);
  }
}

template <typename Value>
std::vector<Value> WindowMaker::gather(const Value& own) const {
  std::vector<Value> all(window_->size);
  check(ringrun_all_gather(window_->comm->native, &own, all.data(), sizeof own, nullptr));
  return all;
}

template <typename Work>
void WindowMaker::note_failure_of(Work work) {
  try {
    work();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    own_.lacks_memory = true;
  }
}

void* WindowMaker::allocate(Block& block, std::size_t bytes, std::size_t alignment_bytes) {
  if (bytes > 0) note_failure_of([&] { block.reset(runtime_.allocate(bytes, alignment_bytes)); });
  return block.get();
}

HeapAddress WindowMaker::locate(const void* data, std::size_t bytes) const {
  ShmTransport* const shm = runtime_.wiring().shm();
  const std::lock_guard lock(runtime_.loop());
  return shm != nullptr && data != nullptr ? shm->heap().locate(data, bytes) : HeapAddress{};
}

std::byte* WindowMaker::map(const HeapAddress& address) {
  const std::lock_guard lock(runtime_.loop());
  std::shared_ptr<const Mapping> view = runtime_.wiring().shm()->heap().view(address.extent);
  std::byte* const place = view->data() + address.offset_bytes;
  if (window_->views.empty() || window_->views.back() != view) {
    window_->views.push_back(std::move(view));
  }
  return place;
}

// Only whole pages are exposed: before Linux 5.13, a forked child loses every page that is pinned,
// with whatever else lies there. Accesses to the rest go as messages, as all do if this fails.
void WindowMaker::expose(std::size_t usable_bytes) {
  const std::uintptr_t base = number_of(window_->base);
  const std::uintptr_t first = round_up(base, page_bytes());
  const std::uintptr_t end = (base + usable_bytes) / page_bytes() * page_bytes();
  if (!has_verbs_peer_ || base == 0 || end <= first) return;
  try {
    const std::lock_guard lock(runtime_.loop());
    window_->exposed_keys =
        runtime_.wiring().verbs()->expose_memory(window_->base + (first - base), end - first);
    own_.exposure = {
        base, {MPI_Count(first - base), MPI_Count(end - base)}, *window_->exposed_keys};
  } catch (const Error& error) {
    log_verbose(fmt::format("a window will be reached by messages alone: {}", error.what()));
  }
}

void WindowMaker::use_memory(void* base) {
  window_->base = static_cast<std::byte*>(base);
  if (window_->note_memory(base, own_.bytes)) return;
  own_.memory = locate(base, own_.bytes);
  expose(own_.bytes);
}

void WindowMaker::allocate_memory() {
  const std::size_t bytes = has_verbs_peer_ ? round_up(own_.bytes, page_bytes()) : own_.bytes;
  window_->base = static_cast<std::byte*>(allocate(window_->own_memory, bytes, alignment_bytes_));
  own_.memory = locate(window_->base, bytes);
  expose(bytes);
}

void WindowMaker::allocate_shared_memory() {
  for (int rank = 1; rank < window_->size; ++rank) {
    if (ringrun_host_index(parent_.native, rank) == ringrun_host_index(parent_.native, 0)) continue;
    fail(MPI_ERR_RMA_SHARED,
         "the communicator's ranks are on several hosts; split it with MPI_COMM_TYPE_SHARED");
  }
  struct Wish {
    MPI_Aint bytes;
    MPI_Aint needs_contiguity;
  };
  const std::string* const hint = given_hints_.find(kNoncontiguousKey);
  const std::vector<Wish> wishes = gather(Wish{own_.bytes, hint == nullptr || *hint != "true"});
  MPI_Count total_bytes = 0;
  bool is_contiguous = !shares_segment();
  for (int rank = 0; rank < window_->size; ++rank) {
    window_->targets[rank].bytes = wishes[rank].bytes;
    total_bytes = checked_sum(total_bytes, wishes[rank].bytes);
    is_contiguous |= wishes[rank].needs_contiguity != 0;
  }
  window_->hints.set(kNoncontiguousKey, is_contiguous ? "false" : "true");
  if (!is_contiguous) return allocate_memory();
  if (!shares_segment()) return share_without_segment(total_bytes);
  is_held_by_first_ = true;
  if (window_->rank == 0) {
    own_.memory = locate(allocate(window_->own_memory, total_bytes, alignment_bytes_), total_bytes);
  }
}

// The program may load and store there, while its one-sided calls use the transport that it chose.
void WindowMaker::share_without_segment(std::size_t total_bytes) {
  if (total_bytes == 0) return;
  note_failure_of([&] {
    const auto memory =
        std::make_shared<const Mapping>(share_host_memory(*window_->comm, total_bytes));
    window_->views.push_back(memory);
    lay_out_from(memory->data());
  });
  expose(own_.bytes);
}

void WindowMaker::check_members(const std::vector<Member>& members) const {
  if (failure_) std::rethrow_exception(failure_);
  const bool must_share =
      window_->flavor == MPI_WIN_FLAVOR_SHARED && window_->size > 1 && shares_segment();
  for (int rank = 0; rank < window_->size; ++rank) {
    Member member = members[rank];
    if (is_held_by_first_) member.memory = members[0].memory;
    if (!member.lacks_memory && (!must_share || member.can_be_mapped(window_->flavor))) continue;
    fail(MPI_ERR_NO_MEM,
         fmt::format("rank {} cannot allocate {}memory for the window",
                     window_->world_rank_of(rank), member.lacks_memory ? "" : "shared "));
  }
}

void WindowMaker::map_members(const std::vector<Member>& members) {
  Window& window = *window_;
  if (has_verbs_peer_) window.exposures.resize(window.size);
  for (int rank = 0; rank < window.size; ++rank) {
    const Member& member = members[rank];
    Target& target = window.targets[rank];
    if (rank == window.rank) continue;
    target.bytes = member.bytes;
    target.disp_unit = member.disp_unit;
    const TransportKind transport = runtime_.wiring().transport_to(window.world_rank_of(rank));
    if (transport == TransportKind::verbs) window.exposures[rank] = member.exposure;
    if (transport != TransportKind::shm || member.control.extent.bytes == 0) continue;
    target.control = reinterpret_cast<Control*>(map(member.control));
    if (member.memory.extent.bytes == 0) continue;
    target.base = map(member.memory);
    target.mapped_bytes = member.bytes;
  }
}

void WindowMaker::lay_out_from(std::byte* next) {
  Window& window = *window_;
  for (Target& target : std::span(window.targets.get(), window.size)) {
    target.base = std::exchange(next, displace(next, target.bytes));
    if (target.control != nullptr) target.mapped_bytes = target.bytes;
  }
  window.base = window.targets[window.rank].base;
}

// If a loss interrupts this, other members may have the window all the same. So this rank goes on
// serving it, and gives its vote for their MPI_Win_free now.
std::vector<Member> WindowMaker::introduce() {
  static auto& unfinished_windows = *new std::vector<Ref<Window>>;
  try {
    return gather(own_);
  } catch (const MpiError& error) {
    if (error.error_code() != MPIX_ERR_PROC_FAILED || !is_freed_by_vote(*window_)) throw;
    with_engine([&] {
      unfinished_windows.push_back(window_);
      runtime_.recovery().vote(*window_->comm->native, 0);
    });
    throw;
  }
}

void* WindowMaker::finish(MPI_Win& handle) {
  Window& window = *window_;
  Target& own = window.targets[window.rank];
  own.base = window.base;
  own.bytes = own_.bytes;
  own.mapped_bytes = window.has_gpu_memory ? 0 : own_.bytes;
  own.disp_unit = own_.disp_unit;
  with_engine([&] { Service::of(runtime_).add(window); });

  const std::vector<Member> members = introduce();
  check_members(members);
  map_members(members);
  if (is_held_by_first_) {
    lay_out_from(window.rank == 0 ? static_cast<std::byte*>(window.own_memory.get())
                                  : window.targets[0].base);
  }
  window.is_reached_by_messages = window.size > 1 && !is_held_by_first_ &&
                                  (!shares_segment() || !own_.can_be_mapped(window.flavor));

  window.predefined_attributes = {{MPI_WIN_BASE, AttributeValue(window.base)},
                                  {MPI_WIN_SIZE, {own_.bytes, MPIX_ATTRIBUTE_AINT}},
                                  {MPI_WIN_DISP_UNIT, {own_.disp_unit, MPIX_ATTRIBUTE_INT}},
                                  {MPI_WIN_CREATE_FLAVOR, {window.flavor, MPIX_ATTRIBUTE_INT}},
                                  {MPI_WIN_MODEL, {MPI_WIN_UNIFIED, MPIX_ATTRIBUTE_INT}}};
  for (const char* key : {"no_locks", "same_size", "same_disp_unit"})
    window.hints.set(key, "false");
  window.hints.set("accumulate_ordering", "rar,raw,war,waw");
  window.hints.set("accumulate_ops", "same_op_no_op");
  window.hints.set("mpi_accumulate_granularity", "0");
  window.hints.set(kMemoryKindsKey, memory_kinds_of(parent_.session));
  window.apply_hints(given_hints_);
  window_.publish(handle);
  return window.base;
}

}  // namespace
}  // namespace rma

void api::Win_create(void* base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
                     MPI_Win& win) {
  if (base == nullptr && size > 0) fail(MPI_ERR_BASE, "the memory's address is NULL");
  rma::WindowMaker maker(MPI_WIN_FLAVOR_CREATE, size, disp_unit, info, comm);
  maker.use_memory(base);
  maker.finish(win);
}

void api::Win_allocate(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void*& base,
                       MPI_Win& win) {
  rma::WindowMaker maker(MPI_WIN_FLAVOR_ALLOCATE, size, disp_unit, info, comm);
  maker.allocate_memory();
  base = maker.finish(win);
}

void api::Win_allocate_shared(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
                              void*& base, MPI_Win& win) {
  rma::WindowMaker maker(MPI_WIN_FLAVOR_SHARED, size, disp_unit, info, comm);
  maker.allocate_shared_memory();
  base = maker.finish(win);
}

void api::Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win& win) {
  rma::WindowMaker(MPI_WIN_FLAVOR_DYNAMIC, 0, 1, info, comm).finish(win);
}

void api::Win_free(MPI_Win& win) {
  rma::Window& window = rma::window_of(win);
  running_runtime();
  if (!rma::interruption_of(window)) {
    window.refuse_access_epoch();
    window.refuse_exposure_epoch();
  }
  window.attributes.remove_all(win);
  flush_channels(window);
  rma::await_all_members(window);
  free_handle<rma::Window>(win, MPI_WIN_NULL);
}

}  // namespace ringrun::detail::mpi
