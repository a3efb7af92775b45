// Handles and statuses as integers. A predefined handle is its own number, and any other has a slot
// in one table.
#include <array>
#include <cstring>
#include <mutex>
#include <vector>

#include "base/per_thread.hpp"
#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/object.hpp"
#include "bindings/mpi/other_abis.h"

// The Fortran library sets these when it is loaded.
MPI_Fint* MPI_F_STATUS_IGNORE = nullptr;
MPI_Fint* MPI_F_STATUSES_IGNORE = nullptr;
MPI_F08_status* MPI_F08_STATUS_IGNORE = nullptr;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = nullptr;

// MPICH's ABI leaves 26 bits for a handle's number.
void** ringrun_MPIX_Handle_chunks[(1 << 26) / MPIX_HANDLES_IN_CHUNK];

namespace ringrun::detail::mpi {
namespace {

// Reading takes no lock: a chunk never moves, and a slot is written before its number is known.
class HandleTable {
 public:
  // 0 if all are in use.
  [[gnu::noinline]] int take_number() {
    const std::lock_guard lock(mutex_);
    int number = next_number_;
    if (!spare_numbers_.empty()) {
      number = spare_numbers_.back();
      spare_numbers_.pop_back();
    } else if (number == kSlots) {
      return 0;
    } else {
      void**& chunk = chunks_[number / kChunkSlots];
      if (chunk == nullptr) chunk = new void* [kChunkSlots] {};
      // Room for every number, so that give_back() cannot fail.
      if (spare_numbers_.capacity() < std::size_t(number)) spare_numbers_.reserve(2 * number);
      ++next_number_;
    }
    return number;
  }

  [[gnu::noinline]] void give_back(int number) noexcept {
    const std::lock_guard lock(mutex_);
    spare_numbers_.push_back(number);
  }

  void* find(unsigned number) {
    return number < kSlots && chunks_[number / kChunkSlots] != nullptr ? slot(number) : nullptr;
  }

  void*& slot(unsigned number) { return chunks_[number / kChunkSlots][number % kChunkSlots]; }

 private:
  static constexpr auto& chunks_ = ringrun_MPIX_Handle_chunks;
  static constexpr int kChunkSlots = MPIX_HANDLES_IN_CHUNK;
  static constexpr int kSlots = std::size(chunks_) * kChunkSlots;

  std::mutex mutex_;
  int next_number_ = kFirstAddress;
  std::vector<int> spare_numbers_;
};

HandleTable& handle_table = *new HandleTable;

// One thread's free numbers. In Fortran and MPICH's ABI every request has a number, and a steady
// exchange of messages should take no lock for that.
class SpareNumbers {
 public:
  SpareNumbers() = default;
  SpareNumbers(const SpareNumbers&) = delete;
  SpareNumbers& operator=(const SpareNumbers&) = delete;
  ~SpareNumbers() {
    own_ = nullptr;
    while (count_ > 0) handle_table.give_back(numbers_[--count_]);
  }

  static SpareNumbers& own() {
    return own_ != nullptr ? *own_ : *(own_ = &per_thread<SpareNumbers>());
  }

  int take() { return count_ > 0 ? numbers_[--count_] : handle_table.take_number(); }

  void give_back(int number) noexcept {
    handle_table.slot(number) = nullptr;
    if (count_ == numbers_.size()) return handle_table.give_back(number);
    numbers_[count_++] = number;
  }

 private:
  // It saves per_thread's call to the loader.
  [[gnu::tls_model("initial-exec")]] static inline thread_local SpareNumbers* own_ = nullptr;
  std::size_t count_ = 0;
  std::array<int, 256> numbers_{};
};

// 0, which is no handle, if the handle is wrong.
int to_integer(Kind kind, void* handle) {
  if (number_of(handle) < kFirstAddress) return static_cast<int>(number_of(handle));
  auto& object = *static_cast<AnyObject*>(handle);
  return object.is_live(kind) ? object.integer_handle() : 0;
}

template <typename Handle>
Handle from_integer(unsigned number) {
  if (number < kFirstAddress) return reinterpret_cast<Handle>(std::uintptr_t{number});
  return reinterpret_cast<Handle>(handle_table.find(number));
}

// Fortran's two forms of a status are laid out as C's.
static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(int));

void store_integers(const MPI_Status& status, int* integers) {
  std::memcpy(&required(integers, "the Fortran status"), &status, sizeof status);
}

void load_integers(const int* integers, MPI_Status& status) {
  std::memcpy(&status, &required(integers, "the Fortran status"), sizeof status);
}

}  // namespace

int AnyObject::integer_handle() {
  // The release operations below publish the table's slot.
  int number = integer_handle_.load(std::memory_order_acquire);
  if (number != 0) return number;
  auto& spares = SpareNumbers::own();
  const int fresh = spares.take();
  if (fresh == 0) return 0;
  handle_table.slot(fresh) = this;
  // A request is numbered by the thread that has just made it, and is spared the atomic exchange.
  if (is_live(Kind::request)) {
    integer_handle_.store(fresh, std::memory_order_release);
  } else if (!integer_handle_.compare_exchange_strong(number, fresh, std::memory_order_acq_rel)) {
    spares.give_back(fresh);
    return number;
  }
  return fresh;
}

void AnyObject::give_back_integer_handle() noexcept {
  SpareNumbers::own().give_back(integer_handle_.load(std::memory_order_relaxed));
}

int api::Comm_toint(MPI_Comm comm) { return to_integer(Kind::comm, comm); }
MPI_Comm api::Comm_fromint(int comm) { return from_integer<MPI_Comm>(comm); }
int api::Errhandler_toint(MPI_Errhandler errhandler) {
  return to_integer(Kind::error_handler, errhandler);
}
MPI_Errhandler api::Errhandler_fromint(int errhandler) {
  return from_integer<MPI_Errhandler>(errhandler);
}
int api::File_toint(MPI_File file) { return to_integer(Kind::file, file); }
MPI_File api::File_fromint(int file) { return from_integer<MPI_File>(file); }
int api::Group_toint(MPI_Group group) { return to_integer(Kind::group, group); }
MPI_Group api::Group_fromint(int group) { return from_integer<MPI_Group>(group); }
int api::Info_toint(MPI_Info info) { return to_integer(Kind::info, info); }
MPI_Info api::Info_fromint(int info) { return from_integer<MPI_Info>(info); }
int api::Message_toint(MPI_Message message) { return to_integer(Kind::message, message); }
MPI_Message api::Message_fromint(int message) { return from_integer<MPI_Message>(message); }
int api::Op_toint(MPI_Op op) { return to_integer(Kind::op, op); }
MPI_Op api::Op_fromint(int op) { return from_integer<MPI_Op>(op); }
int api::Request_toint(MPI_Request request) { return to_integer(Kind::request, request); }
MPI_Request api::Request_fromint(int request) { return from_integer<MPI_Request>(request); }
int api::Session_toint(MPI_Session session) { return to_integer(Kind::session, session); }
MPI_Session api::Session_fromint(int session) { return from_integer<MPI_Session>(session); }
int api::Type_toint(MPI_Datatype datatype) { return to_integer(Kind::datatype, datatype); }
MPI_Datatype api::Type_fromint(int datatype) { return from_integer<MPI_Datatype>(datatype); }
int api::Win_toint(MPI_Win win) { return to_integer(Kind::window, win); }
MPI_Win api::Win_fromint(int win) { return from_integer<MPI_Win>(win); }

void api::Status_c2f(const MPI_Status& from, int* to) { store_integers(from, to); }
void api::Status_f082f(const MPI_F08_status& from, int* to) { store_integers(from, to); }
void api::Status_f2c(const int* from, MPI_Status& to) { load_integers(from, to); }
void api::Status_f2f08(const int* from, MPI_F08_status& to) { load_integers(from, to); }
void api::Status_c2f08(const MPI_Status& from, MPI_F08_status& to) { to = from; }
void api::Status_f082c(const MPI_F08_status& from, MPI_Status& to) { to = from; }

}  // namespace ringrun::detail::mpi
