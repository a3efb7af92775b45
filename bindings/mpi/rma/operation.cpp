#include "bindings/mpi/rma/operation.hpp"

#include <fmt/format.h>

#include "bindings/mpi/requests/request.hpp"
#include "bindings/mpi/rma/channel.hpp"
#include "bindings/mpi/rma/mapped.hpp"
#include "bindings/mpi/rma/waiting.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

bool accumulates(Verb verb) { return verb == Verb::accumulate || verb == Verb::get_accumulate; }

// As with a message, the buffer that receives may be the longer one.
std::size_t checked_length(const Operation& operation, const Buffer& target) {
  const auto check_fit = [](const Buffer& from, const Buffer& to, const char* name) {
    if (from.bytes <= to.bytes) return;
    fail(MPI_ERR_TRUNCATE,
         fmt::format("{} bytes do not fit the {}'s count and datatype, which hold {}", from.bytes,
                     name, to.bytes));
  };
  if (operation.source != nullptr) check_fit(*operation.source, target, "target");
  if (operation.result == nullptr) return operation.source->bytes;
  check_fit(target, *operation.result, operation.verb == Verb::get ? "origin" : "result");
  if (operation.source != nullptr && operation.source->bytes != target.bytes) {
    fail(MPI_ERR_TYPE,
         fmt::format("the origin's count and datatype hold {} bytes, and the target's {}",
                     operation.source->bytes, target.bytes));
  }
  return target.bytes;
}

// The predefined type that an accumulate works on.
const Datatype& checked_basic_type(const Operation& operation, const Buffer& target) {
  MPI_Datatype basic = target.type->basic;
  const bool only_moves = operation.op == MPI_REPLACE || operation.op == MPI_NO_OP;
  for (const Buffer* buffer : {&target, operation.source, operation.result}) {
    if (buffer == nullptr || (buffer->type->basic == basic && basic != MPI_DATATYPE_NULL)) continue;
    const bool has_same_size = basic != MPI_DATATYPE_NULL &&
                               buffer->type->basic != MPI_DATATYPE_NULL &&
                               type_of(buffer->type->basic).size == type_of(basic).size;
    constexpr std::string_view kRule =
        "all datatypes of an accumulate must be made of one and the same predefined type";
    if (!has_same_size && !only_moves) fail(MPI_ERR_TYPE, kRule);
    warn_once("types of an accumulate", kRule);
    if (!has_same_size) return type_of(MPI_BYTE);
  }
  return type_of(basic);
}

// Of the origin of the target's datatype, in the target's part.
MPI_Count checked_offset_bytes(const Window& window, const TargetBuffer& buffer,
                               const Datatype& type) {
  if (buffer.displacement < 0 && !window.is_dynamic()) {
    fail_value(MPI_ERR_DISP, "the target's displacement", buffer.displacement,
               "must not be negative");
  }
  const Target& target = window.targets[buffer.rank];
  __extension__ using Wide = __int128;  // nothing below overflows it
  const Wide offset = Wide{buffer.displacement} * target.disp_unit;
  const Wide reach = Wide{buffer.count - 1} * type.extent;
  const Wide first = offset + type.true_lower_bound + std::min<Wide>(reach, 0);
  const Wide end = offset + type.true_lower_bound + type.true_extent + std::max<Wide>(reach, 0);
  if (window.is_dynamic()) {
    if (first < 0 || end > PTRDIFF_MAX) fail(MPI_ERR_RMA_RANGE, "the displacement is no address");
  } else if (first < 0 || end > target.bytes) {
    fail(MPI_ERR_RMA_RANGE,
         fmt::format(
             "the access goes from byte {} to {} of the window's rank {}, which has {} bytes",
             first, end, buffer.rank, target.bytes));
  }
  return static_cast<MPI_Count>(offset);
}

void copy_mapped(const Buffer& from, const Buffer& to, std::size_t bytes) {
  const bool is_plain =
      from.is_one_run() && to.is_one_run() && !from.is_on_gpu() && !to.is_on_gpu();
  is_plain ? copy_data(to.first_byte(), from.first_byte(), bytes) : copy_typed(from, to);
}

// The replacement, and then the expected value.
ComparedValues compared_values(const Operation& operation) {
  ComparedValues values{};
  operation.source->pack_into(values.data());
  operation.expected->pack_into(values.data() + operation.source->bytes);
  return values;
}

void apply_to_mapped(const Window& window, const Operation& operation, const Update& update,
                     Control& control, const Buffer& memory, std::size_t bytes) {
  if (operation.verb == Verb::put) return copy_mapped(*operation.source, memory, bytes);
  if (operation.verb == Verb::get) return copy_mapped(memory, *operation.result, bytes);
  if (accumulates(operation.verb)) {
    return accumulate_mapped(operation, update, memory, bytes, control, window.world_rank);
  }
  ComparedValues values = compared_values(operation);
  {
    const UpdateLock lock(control, window.world_rank);
    compare_and_swap(memory.first_byte(), bytes, values.data(), values.data() + bytes,
                     values.data());
  }
  operation.result->unpack_from(values.data(), bytes);
}

Transfer make_transfer(const Operation& operation, const Buffer& layout, MPI_Count offset_bytes,
                       std::size_t bytes) {
  Transfer transfer{.verb = operation.verb,
                    .has_source = operation.source != nullptr,
                    .unsent_bytes = bytes,
                    .offset_bytes = offset_bytes};
  if (layout.is_one_run()) {
    transfer.offset_bytes += layout.type->true_lower_bound;
  } else {
    transfer.layout = std::make_unique<OwningCursor>(layout);
  }
  if (operation.verb == Verb::compare_and_swap) {
    transfer.compared = compared_values(operation);
  } else if (operation.source != nullptr) {
    transfer.source = BufferWalk(*operation.source);
  }
  if (operation.result != nullptr) transfer.result = BufferWalk(*operation.result);
  return transfer;
}

Pending queue_transfer(Window& window, int rank, Transfer& transfer) {
  Pending pending;
  with_engine([&] {
    Channel& channel = window.channel_to(rank);
    Target& target = window.targets[rank];
    if (window.takes_locks_on_use && target.access == TargetAccess::closed) {
      target.access = TargetAccess::shared_lock;
      channel.lock(LockType::shared);
    }
    channel.push(std::move(transfer));
    const std::uint64_t count = channel.queued();
    if (count - channel.ended() >= Channel::kMostTransfers) {
      await_transfers(channel, count - Channel::kMostTransfers / 2);
    }
    environment.runtime->messenger().flush();
    if (channel.ended() < count) pending = {&channel, count};
  });
  return pending;
}

Task end_of_transfers(std::shared_ptr<Channel> channel, std::uint64_t count) {
  Condition has_ended([&] { return channel->ended() >= count; },
                      [&] { return channel->describe_wait(); });
  co_await has_ended;
  channel->check_refusal();
}

}  // namespace

Pending begin_operation(Window& window, const Operation& operation, const TargetBuffer& buffer) {
  Target& target = checked_target(window, buffer.rank);
  Datatype& type = committed_type_of(buffer.datatype);
  Buffer layout{nullptr, checked_count(buffer.count), &type, bytes_of(buffer.count, type)};
  if (!window.is_open_to(target)) {
    fail(MPI_ERR_RMA_SYNC,
         fmt::format("no epoch is open to the window's rank {}; first call MPI_Win_fence, "
                     "MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all",
                     buffer.rank));
  }
  const std::size_t bytes = checked_length(operation, layout);
  if (bytes == 0) return {};
  const MPI_Count offset_bytes = checked_offset_bytes(window, buffer, type);
  const Datatype* const basic =
      accumulates(operation.verb) ? &checked_basic_type(operation, layout) : nullptr;
  const Update update = basic != nullptr ? update_of(operation.op, *basic) : Update{};

  if (target.mapped_bytes > 0) {
    layout.origin = displace(target.base, offset_bytes);
    apply_to_mapped(window, operation, update, *target.control, layout, bytes);
    return {};
  }
  Transfer transfer = make_transfer(operation, layout, offset_bytes, bytes);
  transfer.element_bytes = update.element_bytes;
  if (basic != nullptr) transfer.detail = name_update(operation.op, *basic);
  return queue_transfer(window, buffer.rank, transfer);
}

void publish_pending(Window& window, Pending pending, MPI_Request& handle) {
  publish_request(*window.comm, handle, [&](Request& request) {
    request.error_target = handle_of<MPI_Win>(window);
    if (pending.channel == nullptr) return make_some_progress(window);
    request.start(end_of_transfers(pending.channel->shared_from_this(), pending.count));
  });
}

}  // namespace ringrun::detail::mpi::rma
