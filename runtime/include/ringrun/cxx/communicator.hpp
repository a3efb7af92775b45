// Part of <ringrun/ringrun.hpp>: communicators and requests.
#pragma once

#include <optional>
#include <ringrun/cxx/types.hpp>

namespace ringrun {

// A call under way. Destroying it withdraws an unmatched receive, and otherwise waits, because the
// library is still using the buffers.
class [[nodiscard]] Request {
 public:
  Request() = default;
  explicit Request(impl::Owner<ringrun_request> request) : request_(std::move(request)) {}

  bool is_pending() const noexcept { return request_.get() != nullptr; }

  // These two may be repeated. The envelope describes what a receive got.
  Envelope wait() {
    if (is_pending()) impl::check(ringrun_wait(request_.release(), &envelope_));
    return envelope_;
  }
  bool test() {
    if (!is_pending()) return true;
    int completed = 0;
    const ringrun_status status = ringrun_test(request_.get(), &completed, &envelope_);
    if (completed != 0) request_.release();
    impl::check(status);
    return completed != 0;
  }

  void cancel() {
    if (is_pending()) impl::check(ringrun_cancel(request_.get()));
  }

  // Completes one pending request and gives its index; nothing if none is pending.
  static std::optional<std::size_t> wait_any(std::span<Request> requests) {
    std::vector<ringrun_request*> handles;
    for (const Request& request : requests) handles.push_back(request.request_.get());
    std::size_t index = 0;
    impl::check(ringrun_find_ready(handles.data(), handles.size(), 1, &index));
    if (index == handles.size()) return std::nullopt;
    requests[index].wait();
    return index;
  }

 private:
  impl::Owner<ringrun_request> request_;
  Envelope envelope_{};
};

// The calls of a communicator. They block if Result is void, and otherwise return a Request.
template <typename Result>
class Calls {
  template <typename Range>
  using OperatorFor = Reduction<impl::Value<Range>>;

 public:
  int rank() const noexcept { return ringrun_rank(handle()); }
  int size() const noexcept { return ringrun_size(handle()); }
  ringrun_comm* handle() const noexcept { return comm_.get(); }

  template <impl::Output Out, impl::InputFor<Out> In>
  Result all_reduce(const In& input, Out&& output, OperatorFor<Out> op) const {
    return reduce_with(ringrun_all_reduce, input, output, op);
  }
  template <impl::Output Out>
  Result all_reduce(Out&& data, OperatorFor<Out> op) const {
    return reduce_with(ringrun_all_reduce, data, data, op);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result scan(const In& input, Out&& output, OperatorFor<Out> op) const {
    return reduce_with(ringrun_scan, input, output, op);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result exclusive_scan(const In& input, Out&& output, OperatorFor<Out> op) const {
    return reduce_with(ringrun_exclusive_scan, input, output, op);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result reduce(const In& input, Out&& output, OperatorFor<Out> op, int root) const {
    if (rank() == root) impl::check_size("the output", std::size(output), std::size(input));
    return call(ringrun_reduce, std::data(input), std::data(output), std::size(input), op.type,
                op.op, root);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result reduce_scatter(const In& input, Out&& output, OperatorFor<Out> op) const {
    impl::check_size("the input", std::size(input), std::size(output) * ranks());
    return call(ringrun_reduce_scatter, std::data(input), std::data(output), std::size(output),
                op.type, op.op);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result reduce_scatter(const In& input, Counts counts, Out&& output, OperatorFor<Out> op) const {
    impl::block_bytes("the input", input, counts, ranks());
    impl::check_size("the output", std::size(output), counts[std::size_t(rank())]);
    return call(ringrun_reduce_scatter_v, std::data(input), std::data(output), counts.data(),
                op.type, op.op);
  }

  Result barrier() const { return call(ringrun_barrier); }
  template <impl::Output Out>
  Result broadcast(Out&& data, int root) const {
    return call(ringrun_broadcast, std::data(data), impl::bytes_in(data), root);
  }

  // In the forms with counts, the ranks' blocks differ in size and follow one another.
  template <impl::Output Out, impl::InputFor<Out> In>
  Result all_gather(const In& input, Out&& output) const {
    impl::check_size("the output", std::size(output), std::size(input) * ranks());
    return call(ringrun_all_gather, std::data(input), std::data(output), impl::bytes_in(input));
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result all_gather(const In& input, Out&& output, Counts counts) const {
    const auto bytes = impl::block_bytes("the output", output, counts, ranks());
    impl::check_size("the input", std::size(input), counts[std::size_t(rank())]);
    return call(ringrun_all_gather_v, std::data(input), std::data(output), bytes.data(), nullptr);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result gather(const In& input, Out&& output, int root) const {
    if (rank() == root) {
      impl::check_size("the output", std::size(output), std::size(input) * ranks());
    }
    return call(ringrun_gather, std::data(input), std::data(output), impl::bytes_in(input), root);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result gather(const In& input, Out&& output, Counts counts, int root) const {
    std::vector<std::size_t> bytes;
    if (rank() == root) bytes = impl::block_bytes("the output", output, counts, ranks());
    return call(ringrun_gather_v, std::data(input), impl::bytes_in(input), std::data(output),
                bytes.data(), nullptr, root);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result scatter(const In& input, Out&& output, int root) const {
    if (rank() == root) {
      impl::check_size("the input", std::size(input), std::size(output) * ranks());
    }
    return call(ringrun_scatter, std::data(input), std::data(output), impl::bytes_in(output), root);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result scatter(const In& input, Counts counts, Out&& output, int root) const {
    std::vector<std::size_t> bytes;
    if (rank() == root) bytes = impl::block_bytes("the input", input, counts, ranks());
    return call(ringrun_scatter_v, std::data(input), bytes.data(), nullptr, std::data(output),
                impl::bytes_in(output), root);
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result all_to_all(const In& input, Out&& output) const {
    const std::size_t count = (std::size(input) + ranks() - 1) / ranks();
    impl::check_size("the input", std::size(input), count * ranks());
    impl::check_size("the output", std::size(output), std::size(input));
    return call(ringrun_all_to_all, std::data(input), std::data(output),
                count * sizeof(impl::Value<Out>));
  }
  template <impl::Output Out, impl::InputFor<Out> In>
  Result all_to_all(const In& input, Counts input_counts, Out&& output,
                    Counts output_counts) const {
    const auto input_bytes = impl::block_bytes("the input", input, input_counts, ranks());
    const auto output_bytes = impl::block_bytes("the output", output, output_counts, ranks());
    return call(ringrun_all_to_all_v, std::data(input), input_bytes.data(), nullptr,
                std::data(output), output_bytes.data(), nullptr);
  }

  template <impl::Input In>
  Result send(const In& data, int destination, int tag = 0) const {
    return call(ringrun_send, std::data(data), impl::bytes_in(data), destination, tag);
  }
  template <impl::Input In>
  Result send_synchronous(const In& data, int destination, int tag = 0) const {
    return call(ringrun_send_synchronous, std::data(data), impl::bytes_in(data), destination, tag);
  }
  // The blocking form returns the Envelope.
  template <impl::Output Out>
  auto recv(Out&& data, int source = kAnySource, int tag = kAnyTag) const {
    if constexpr (std::is_void_v<Result>) {
      Envelope envelope{};
      call(ringrun_recv, std::data(data), impl::bytes_in(data), source, tag, &envelope);
      return envelope;
    } else {
      return call<true>(ringrun_recv, std::data(data), impl::bytes_in(data), source, tag, nullptr);
    }
  }

 private:
  friend class Communicator;
  explicit Calls(impl::Owner<ringrun_comm> comm) : comm_(std::move(comm)) {}

  std::size_t ranks() const {
    if (handle() != nullptr) return std::size_t(size());
    throw Error(ErrorCode::invalid_argument,
                "the communicator was moved from, or its runtime has ended");
  }

  template <bool kReceives = false, typename Function, typename... Arguments>
  Result call(Function function, Arguments... arguments) const {
    if constexpr (std::is_void_v<Result>) {
      impl::check(function(handle(), arguments..., nullptr));
    } else {
      ringrun_request* started = nullptr;
      impl::check(function(handle(), arguments..., &started));
      return Request({comm_.runtime(), started, [](ringrun_runtime*, ringrun_request* request) {
                        if constexpr (kReceives) ringrun_cancel(request);
                        ringrun_wait(request, nullptr);
                      }});
    }
  }

  template <typename Function, typename In, typename Out, typename T>
  Result reduce_with(Function function, const In& input, Out& output, Reduction<T> op) const {
    impl::check_size("the output", std::size(output), std::size(input));
    return call(function, std::data(input), std::data(output), std::size(input), op.type, op.op);
  }

  impl::Owner<ringrun_comm> comm_;
};

class Communicator : public Calls<void> {
 public:
  // The same calls, returning at once: `auto request = world.start().all_reduce(data, Op::sum);`.
  Calls<Request> start() const { return Calls<Request>({comm_.runtime(), handle(), nullptr}); }

  template <typename T>
  [[nodiscard]] T all_reduce_value(T value, std::type_identity_t<Reduction<T>> op) const {
    all_reduce(std::span(&value, 1), op);
    return value;
  }

  Envelope probe(int source = kAnySource, int tag = kAnyTag) const {
    Envelope envelope{};
    impl::check(ringrun_probe(handle(), source, tag, nullptr, &envelope));
    return envelope;
  }
  std::optional<Envelope> try_probe(int source = kAnySource, int tag = kAnyTag) const {
    Envelope envelope{};
    int found = 0;
    impl::check(ringrun_probe(handle(), source, tag, &found, &envelope));
    return found != 0 ? std::optional(envelope) : std::nullopt;
  }

  int world_rank(int member) const noexcept { return ringrun_world_rank(handle(), member); }
  int host_index(int member) const noexcept { return ringrun_host_index(handle(), member); }

  // A negative color gets a communicator that is false.
  Communicator split(int color, int key = 0) const {
    return derive(ringrun_comm_split, color, key);
  }
  Communicator duplicate() const { return derive(ringrun_comm_duplicate); }
  Communicator subset(std::span<const int> members, int tag = 0) const {
    return derive(ringrun_comm_subset, members.data(), static_cast<int>(members.size()), tag);
  }
  // For a job that goes on after a loss. See ringrun_comm_shrink.
  Communicator shrink() const { return derive(ringrun_comm_shrink); }
  int agree(int flags) const {
    impl::check(ringrun_comm_agree(handle(), &flags));
    return flags;
  }
  void revoke() const { impl::check(ringrun_comm_revoke(handle())); }
  // Takes a cudaStream_t. See ringrun_comm_set_stream.
  void set_stream(void* stream) const { impl::check(ringrun_comm_set_stream(handle(), stream)); }
  explicit operator bool() const noexcept { return handle() != nullptr; }

 private:
  friend class Runtime;
  explicit Communicator(impl::Owner<ringrun_comm> comm) : Calls(std::move(comm)) {}

  template <typename Function, typename... Arguments>
  Communicator derive(Function function, Arguments... arguments) const {
    ringrun_comm* made = nullptr;
    impl::check(function(handle(), arguments..., &made));
    return Communicator({comm_.runtime(), made,
                         [](ringrun_runtime*, ringrun_comm* comm) { ringrun_comm_free(comm); }});
  }
};

}  // namespace ringrun
