// Partitioned messages.
//
// When its request is made, the sender greets the receiver. Greetings match as messages do, which
// pairs the requests. A greeting says how the sender divides its data, and gives a context of the
// pair's own. In that, each of the sender's partitions is one message, whose tag is its number.
#include <fmt/format.h>

#include <mutex>
#include <span>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/messages/api.hpp"
#include "bindings/mpi/messages/point_to_point.hpp"

namespace ringrun::detail::mpi {
namespace {

struct Greeting {
  std::uint64_t context = 0;
  std::uint64_t partitions = 0;
  std::uint64_t partition_bytes = 0;
};

// One of the sender's partitions, at either end.
class Partition final : public MessagePacker {
 public:
  void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) override {
    whole->pack(start_bytes + offset_bytes, packed, bytes);
  }
  void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) override {
    whole->unpack(start_bytes + offset_bytes, packed, bytes);
  }

  MessagePacker* whole = nullptr;
  // Each has its own, since a pipeline reads ahead, and the next partition may not be ready.
  std::unique_ptr<DeviceData> on_gpu;
  std::size_t start_bytes = 0;
  bool has_begun = false;
  TaggedRequest transfer;
};

std::uint64_t fresh_pair_context(Runtime& runtime) {
  const std::lock_guard lock(runtime.loop());
  return context_in(MessageSpace::partitioned, runtime.propose_context_id().context);
}

// The engine's lock guards what changes, since any thread may mark or ask about a partition.
class Partitioned final : public RequestExtension {
 public:
  // `message` has the buffer of all partitions.
  Partitioned(Comm& comm, const PointToPoint& message, int partitions, bool sends)
      : comm_(comm),
        message_(message),
        own_partitions_(partitions),
        own_partition_bytes_(partitions > 0 ? message.buffer.bytes / partitions : 0),
        sends_(sends),
        packer_(message.buffer),
        greeting_request_(std::make_shared<Request>(comm)) {
    greeting_request_->staging.hold(greeting_);
    const PointToPoint greeting{raw_bytes(greeting_.get(), sizeof(Greeting)), message.peer,
                                message.tag, Traffic::partitioned};
    if (sends) {
      *greeting_ = {fresh_pair_context(runtime_), std::uint64_t(partitions), own_partition_bytes_};
      begin_send(*greeting_request_, greeting, SendMode::standard);
    } else {
      begin_receive(*greeting_request_, greeting);
    }
    // If this request is freed first, its greeting must still match, or later pairs would not.
    greeting_request_->comm = {};
    keep_until_done(greeting_request_);
  }

  ~Partitioned() override {
    if (partitions_.empty() || comm_.runtime_number != environment.runtime_number) return;
    const std::lock_guard lock(runtime_.loop());
    runtime_.recovery().untie(communicator_of(greeting_->context));
    if (!sends_) runtime_.messenger().matcher().forget(greeting_->context);
  }

  Task run(Request& request) {
    is_running_ = true;
    is_divided_ = false;
    if (!sends_) {
      Condition greeted([this] { return greeting_request_->unfinished() == nullptr; },
                        [this] { return describe("MPI_Psend_init at"); });
      co_await greeted;
      if (greeting_interruption()) end_run(greeting_interruption());
    }
    divide();
    Condition all_done([this] { return are_all_done(); }, [this] { return describe_partition(); });
    co_await all_done;
    const auto cut = std::ranges::find_if(
        partitions_, [](const Partition& partition) { return partition.transfer.is_interrupted; });
    end_run(cut != partitions_.end() ? cut->transfer.interruption() : Interruption{});
    if (!sends_) tell_receipt(request);
  }

  void mark_ready(int partition) {
    check_partition(partition, true);
    {
      const std::lock_guard lock(runtime_.loop());
      if (!is_running_) fail(MPI_ERR_REQUEST, "the request is not active; call MPI_Start first");
      if (std::exchange(partitions_[partition].has_begun, true))
        fail_value(MPI_ERR_ARG, "the partition", partition, "it was marked ready before");
    }
    runtime_.with_engine([&] {
      start(partition);
      // An earlier partition may have its grant by now.
      if (!partitions_[partition].transfer.done) runtime_.messenger().pass(Drain::lazy);
      runtime_.messenger().flush();
    });
  }

  bool has_arrived(int partition) {
    check_partition(partition, false);
    bool is_there = false;
    runtime_.with_engine([&] {
      if (!covers(partition)) runtime_.loop().step();
      is_there = covers(partition);
      note_test(runtime_, is_there, [this, partition] {
        return describe(fmt::format("partition {} from", partition));
      });
    });
    return is_there;
  }

 private:
  void check_partition(int partition, bool sends) const {
    if (sends != sends_) {
      fail(MPI_ERR_REQUEST, sends ? "the request is from MPI_Precv_init, and only a send's "
                                    "partitions are marked ready"
                                  : "the request is from MPI_Psend_init, and only a receive's "
                                    "partitions arrive");
    }
    if (partition < 0 || partition >= own_partitions_) {
      fail(MPI_ERR_ARG, fmt::format("the partition is {}, but the request has {}, numbered from 0",
                                    partition, own_partitions_));
    }
  }

  void end_run(Interruption why) {
    is_running_ = false;
    interruption_ = why;
    why.throw_if_any();
  }

  Interruption greeting_interruption() const {
    const ringrun_request* const greeting = greeting_request_->native;
    return greeting != nullptr ? greeting->interruption() : Interruption{};
  }

  void divide() {
    partitions_.clear();
    partitions_.resize(greeting_->partitions);
    first_unfinished_ = 0;
    is_divided_ = true;
    if (!partitions_.empty())
      runtime_.recovery().tie(communicator_of(greeting_->context), *comm_.native);
    for (std::size_t index = 0; !sends_ && index < partitions_.size(); ++index) start(index);
    runtime_.messenger().flush();
  }

  // A receive that is too short takes what fits, so that the sender can finish.
  void start(std::size_t index) {
    const Buffer& buffer = message_.buffer;
    Partition& partition = partitions_[index];
    partition.whole = &packer_;
    partition.start_bytes = std::min<std::size_t>(index * greeting_->partition_bytes, buffer.bytes);
    partition.transfer = {
        .context = greeting_->context,
        .tag = static_cast<int>(index),
        .data = displace(buffer.first_byte(), static_cast<MPI_Count>(partition.start_bytes)),
        .bytes =
            std::min<std::size_t>(greeting_->partition_bytes, buffer.bytes - partition.start_bytes),
        .packer = buffer.is_one_run() ? nullptr : &partition};
    if (gpu::may_have_driver()) [[unlikely]] {
      partition.on_gpu =
          DeviceData::of_part(buffer, partition.start_bytes, partition.transfer.bytes);
      if (partition.on_gpu != nullptr) partition.transfer.packer = partition.on_gpu.get();
    }
    if (message_.peer != MPI_PROC_NULL)
      return start_message(runtime_, partition.transfer, sends_, world_peer());
    partition.transfer.done = true;
    runtime_.messenger().note_movement();
  }

  bool are_all_done() {
    while (first_unfinished_ < partitions_.size() && partitions_[first_unfinished_].transfer.done)
      ++first_unfinished_;
    return first_unfinished_ == partitions_.size();
  }

  // Whether the sender's partitions that overlap one of the receiver's have all come.
  bool covers(int partition) const {
    if (!is_running_) {
      interruption_.throw_if_any();
      return true;
    }
    const std::size_t sent_bytes = is_divided_ ? greeting_->partition_bytes : 0;
    if (sent_bytes == 0 || own_partition_bytes_ == 0) return false;
    const std::size_t first = partition * own_partition_bytes_ / sent_bytes;
    const std::size_t last = ((partition + std::size_t{1}) * own_partition_bytes_ - 1) / sent_bytes;
    for (std::size_t index = first; index <= last; ++index) {
      if (index >= partitions_.size() || !partitions_[index].transfer.done) return false;
      partitions_[index].transfer.throw_if_interrupted();
    }
    return true;
  }

  void tell_receipt(Request& request) const {
    request.envelope = kNullRankEnvelope;
    if (message_.peer == MPI_PROC_NULL) return;
    const std::size_t sent_bytes = greeting_->partitions * greeting_->partition_bytes;
    const int source = message_.peer - comm_.first_peer;
    request.envelope = {source, message_.tag, std::min(sent_bytes, message_.buffer.bytes), 0};
    if (sent_bytes <= message_.buffer.bytes) return;
    fail(MPI_ERR_TRUNCATE,
         fmt::format("a partitioned message of {} bytes from rank {} with tag {} was truncated to "
                     "a buffer of {}; give both ends the same size",
                     sent_bytes, source, message_.tag, message_.buffer.bytes));
  }

  int world_peer() const { return world_rank_of(comm_, message_.peer); }

  Wait describe(std::string_view what) const {
    return {.call = fmt::format("{} rank {} with tag {}", what, world_peer(), message_.tag),
            .context = comm_.native->engine.group().context,
            .peers = {world_peer()}};
  }

  Wait describe_partition() const {
    if (sends_ && !partitions_[first_unfinished_].has_begun)
      return {.call = fmt::format("MPI_Pready of partition {}", first_unfinished_)};
    return describe(fmt::format("partition {} {}", first_unfinished_, sends_ ? "to" : "from"));
  }

  Comm& comm_;  // its request retains this and the datatype
  Runtime& runtime_ = comm_.native->runtime;
  PointToPoint message_;
  int own_partitions_;
  std::size_t own_partition_bytes_;
  bool sends_;
  BufferPacker packer_;
  std::shared_ptr<Greeting> greeting_ = std::make_shared<Greeting>();
  std::shared_ptr<Request> greeting_request_;

  bool is_running_ = false;
  Interruption interruption_;  // of the latest run
  bool is_divided_ = false;    // `partitions_` are those of this run
  std::vector<Partition> partitions_;
  std::size_t first_unfinished_ = 0;
};

void prepare_partitioned(Comm& comm, PointToPoint message, int partitions, bool sends,
                         MPI_Info hints, MPI_Request& handle) {
  hints_of(hints);
  if (partitions < 0)
    fail_value(MPI_ERR_ARG, "the number of partitions", partitions, "must not be negative");
  message.buffer = message.buffer.times(partitions);
  auto operation = std::make_unique<Partitioned>(comm, message, partitions, sends);
  publish_persistent_message(comm, message.buffer, handle, [&own = *operation](Request& request) {
    request.start(own.run(request));
  });
  object_of<Request>(handle).extension = std::move(operation);
}

// Runs `body` on the operation behind a handle.
template <typename Body>
void with_partitioned(MPI_Request handle, Body body) {
  running_runtime();
  with_request(handle, [&](Request& request) {
    auto* operation = dynamic_cast<Partitioned*>(request.extension.get());
    if (operation == nullptr) fail(MPI_ERR_REQUEST, "the request is not a partitioned one");
    body(*operation);
  });
}

}  // namespace

void api::Psend_init(const void* buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                     int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request& request) {
  Comm& owner = comm_of(comm);
  prepare_partitioned(owner, outgoing(owner, buf, count, datatype, dest, tag), partitions, true,
                      info, request);
}

void api::Precv_init(void* buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source,
                     int tag, MPI_Comm comm, MPI_Info info, MPI_Request& request) {
  Comm& owner = comm_of(comm);
  if (source == MPI_ANY_SOURCE) fail(MPI_ERR_RANK, "a partitioned receive must name its source");
  if (tag == MPI_ANY_TAG) fail(MPI_ERR_TAG, "a partitioned receive must name its tag");
  prepare_partitioned(owner, incoming(owner, buf, count, datatype, source, tag), partitions, false,
                      info, request);
}

void api::Pready(int partition, MPI_Request request) { Pready_list(1, &partition, request); }

void api::Pready_list(int length, const int* partitions, MPI_Request request) {
  with_partitioned(request, [&](Partitioned& operation) {
    for (const int partition : std::span(partitions, checked_count(length, "the length")))
      operation.mark_ready(partition);
  });
}

void api::Pready_range(int partition_low, int partition_high, MPI_Request request) {
  with_partitioned(request, [&](Partitioned& operation) {
    for (int partition = partition_low; partition <= partition_high; ++partition)
      operation.mark_ready(partition);
  });
}

void api::Parrived(MPI_Request request, int partition, int& flag) {
  flag = 1;
  if (request == MPI_REQUEST_NULL) return;
  with_partitioned(request,
                   [&](Partitioned& operation) { flag = operation.has_arrived(partition); });
}

}  // namespace ringrun::detail::mpi
