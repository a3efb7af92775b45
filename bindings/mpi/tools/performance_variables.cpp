// Performance variables. They are read from the journal, so they cost a call nothing.
#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/tools/interface.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

// The one variable: the collectives that this rank has begun on a communicator while it counted.
class CollectiveCounter {
 public:
  explicit CollectiveCounter(Comm& comm) : comm_(comm) {}

  std::uint64_t read() {
    const std::uint64_t before = std::exchange(seen_, calls_begun());
    if (is_started_) value_ += seen_ - before;
    return value_;
  }
  void write(std::uint64_t value) {
    read();
    value_ = value;
  }
  std::uint64_t take() {
    read();
    return std::exchange(value_, 0);
  }
  void set_started(bool is_started) {
    read();
    is_started_ = is_started;
  }

 private:
  std::uint64_t calls_begun() const {
    const bool has_ended =
        comm_->native == nullptr || comm_->runtime_number != environment.runtime_number;
    return has_ended ? seen_ : comm_->native->engine.calls_begun();
  }

  Ref<Comm> comm_;
  std::uint64_t seen_ = 0;
  std::uint64_t value_ = 0;
  bool is_started_ = false;
};

using CounterSet = HandleSet<CollectiveCounter, MPI_T_ERR_INVALID_HANDLE>;
auto& tool_sessions = *new HandleSet<CounterSet, MPI_T_ERR_INVALID_SESSION>;

template <typename Change>
void change_counters(MPI_T_pvar_session session, MPI_T_pvar_handle handle, Change change) {
  const auto lock = enter_tool_interface();
  CounterSet& counters = tool_sessions.at(session);
  if (handle != MPI_T_PVAR_ALL_HANDLES) return change(counters.at(handle));
  counters.for_each(change);
}

}  // namespace

const std::vector<ToolItem>& performance_variables() {
  static const auto* const items = new std::vector<ToolItem>{
      {"collective_calls", "The collectives that this rank has begun on a communicator"}};
  return *items;
}

void free_tool_sessions() { tool_sessions.clear(); }

void api::T_pvar_get_num(int& count) {
  const auto lock = enter_tool_interface();
  count = std::ssize(performance_variables());
}

void api::T_pvar_get_index(const char* name, int var_class, int& index) {
  const auto lock = enter_tool_interface();
  if (var_class != MPI_T_PVAR_CLASS_COUNTER) fail(MPI_T_ERR_INVALID_NAME, "no such name");
  index = index_named(performance_variables(), name);
}

void api::T_pvar_get_info(int index, char* name, int* name_len, int* verbosity, int* var_class,
                          MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len,
                          int* bind, int* readonly, int* continuous, int* atomic) {
  const auto lock = enter_tool_interface();
  store_description(item_at(performance_variables(), index), name, name_len, desc, desc_len);
  store_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
  store_if_wanted(var_class, MPI_T_PVAR_CLASS_COUNTER);
  store_if_wanted(datatype, MPI_UNSIGNED_LONG_LONG);
  store_if_wanted(enumtype, MPI_T_ENUM_NULL);
  store_if_wanted(bind, MPI_T_BIND_MPI_COMM);
  store_if_wanted(readonly, 0);
  store_if_wanted(continuous, 0);
  store_if_wanted(atomic, 1);
}

void api::T_pvar_session_create(MPI_T_pvar_session& session) {
  const auto lock = enter_tool_interface();
  tool_sessions.add({}, session);
}

void api::T_pvar_session_free(MPI_T_pvar_session& session) {
  const auto lock = enter_tool_interface();
  tool_sessions.remove(session);
}

void api::T_pvar_handle_alloc(MPI_T_pvar_session session, int index, void* object,
                              MPI_T_pvar_handle& handle, int& count) {
  const auto lock = enter_tool_interface();
  CounterSet& counters = tool_sessions.at(session);
  item_at(performance_variables(), index);
  counters.add(CollectiveCounter(comm_of(required(static_cast<MPI_Comm*>(object), "the object"))),
               handle);
  count = 1;
}

void api::T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle& handle) {
  const auto lock = enter_tool_interface();
  tool_sessions.at(session).remove(handle);
}

void api::T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  change_counters(session, handle, [](CollectiveCounter& counter) { counter.set_started(true); });
}

void api::T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  change_counters(session, handle, [](CollectiveCounter& counter) { counter.set_started(false); });
}

void api::T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  change_counters(session, handle, [](CollectiveCounter& counter) { counter.write(0); });
}

void api::T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  const auto lock = enter_tool_interface();
  required(static_cast<unsigned long long*>(buf), "the buffer") =
      tool_sessions.at(session).at(handle).read();
}

void api::T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* buf) {
  const auto lock = enter_tool_interface();
  tool_sessions.at(session).at(handle).write(
      required(static_cast<const unsigned long long*>(buf), "the buffer"));
}

void api::T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* buf) {
  const auto lock = enter_tool_interface();
  required(static_cast<unsigned long long*>(buf), "the buffer") =
      tool_sessions.at(session).at(handle).take();
}

}  // namespace ringrun::detail::mpi
