// The c10d backend. Its methods have the names and arguments that PyTorch calls them with.
#pragma once

#include <ATen/ops/sparse_coo_tensor.h>
#include <torch/version.h>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "work.hpp"

namespace ringrun::pytorch {

// The events of a group's life go to _torch_groups.py, which owns the communicators.
class Owner {
 public:
  virtual ~Owner() = default;
  virtual void named() const = 0;
  virtual void end(bool aborts) const = 0;
  virtual c10::intrusive_ptr<c10d::Backend> split(const std::vector<int>& ranks,
                                                  const c10d::Backend::Options& options) const = 0;
};

class Backend final : public c10d::Backend {
  using Tensors = std::vector<at::Tensor>;
  using Lists = std::vector<Tensors>;
  using WorkPointer = c10::intrusive_ptr<c10d::Work>;
  using OpType = c10d::OpType;

 public:
  // `gpu_type` is the type of device whose memory is CUDA's, if there is one.
  Backend(ringrun_comm* comm, c10::intrusive_ptr<Options> options,
          std::optional<c10::DeviceType> gpu_type, std::unique_ptr<const Owner> owner)
      : c10d::Backend(ringrun_rank(comm), ringrun_size(comm)),
        group_(std::make_shared<Group>(comm)),
        place_(group_->place),
        options_(std::move(options)),
        gpu_type_(gpu_type),
        owner_(std::move(owner)) {
    init();
  }

  const std::string getBackendName() const override { return "ringrun"; }
  c10::intrusive_ptr<Options> getBackendOptions() override { return options_; }
  void setTimeout(std::chrono::milliseconds timeout) override { options_->timeout = timeout; }
  void setSequenceNumberForGroup() override {}
  std::uint64_t getSequenceNumberForGroup() override { return calls_; }
  void setGroupUid(const std::string& name) override {
    c10d::Backend::setGroupUid(name);
    owner_->named();
  }
  void shutdown() override { owner_->end(false); }
  void abort() override { owner_->end(true); }
  bool close(bool aborts) { return group_->close(aborts); }
  bool retains_buffers() const { return group_->retains_buffers(); }

  bool supportsSplitting() const override { return true; }
  c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store>&,
                                          const std::vector<int>& ranks,
                                          const c10::intrusive_ptr<Options>& options) override {
    if (std::ranges::count(ranks, rank_) == 0) return nullptr;
    return owner_->split(ranks, *options);
  }

  WorkPointer allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    if (only(tensors).is_sparse()) return allreduce_sparse(tensors, options);
    return run({OpType::ALLREDUCE, "ringrun:all_reduce"},
               one(all_reduce_step(tensors[0], options.reduceOp)), tensors, options);
  }

  // Gathers every rank's entries. It blocks, since their number must be known first.
  WorkPointer allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    const at::Tensor& tensor = only(tensors);
    TORCH_CHECK_VALUE(options.reduceOp.op_ == c10d::ReduceOp::SUM,
                      "a sparse tensor can be reduced only by SUM");
    const CallKind kind{OpType::_ALLREDUCE_SPARSE, "ringrun:sparse_all_reduce"};
    const c10d::AllgatherOptions blocking{.timeout = options.timeout, .asyncOp = false};
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    run(kind, one(fence_step()), {}, blocking);  // an earlier call may be writing the values
    const at::Tensor own = tensor.coalesce();
    const at::Tensor entries = at::empty({size_}, at::kLong);
    run(kind, one(all_gather_step(place_, entries, at::empty({1}, at::kLong).fill_(own._nnz()))),
        {}, blocking);
    const auto gathered = [&](const at::Tensor& rows) {
      std::vector<std::int64_t> shape = rows.sizes().vec();
      shape[0] = entries.sum().item<std::int64_t>();
      at::Tensor all = rows.new_empty(shape);
      const c10::IntArrayRef counts(entries.const_data_ptr<std::int64_t>(), std::size_t(size_));
      run(kind, one(all_gather_step(place_, all.split_with_sizes(counts), rows)), {}, blocking);
      return all;
    };
    const at::Tensor indices = gathered(own._indices().t()).t();
    const at::Tensor values = gathered(own._values());
    tensor.copy_(
        at::sparse_coo_tensor(indices, values, tensor.sizes(), tensor.options()).coalesce());
    Step ordered = fence_step();
    ordered.input = Block(tensor._values(), Access::read);  // so that it joins the GPU's order
    return run(kind, one(std::move(ordered)), tensors, options);
  }

  WorkPointer allreduce_coalesced(Tensors& tensors,
                                  const c10d::AllreduceCoalescedOptions& options) override {
    std::vector<Step> steps;
    steps.reserve(tensors.size());
    for (const at::Tensor& tensor : tensors)
      steps.push_back(all_reduce_step(tensor, options.reduceOp));
    return run({OpType::ALLREDUCE_COALESCED, "ringrun:all_reduce"}, std::move(steps), tensors,
               options);
  }

  WorkPointer reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    const int root = place_.checked(options.rootRank);
    return run({OpType::REDUCE, "ringrun:reduce"},
               one(reduce_step(place_, only(tensors), options.reduceOp, root)), tensors, options);
  }

  WorkPointer reduce_scatter(Tensors& outputs, Lists& inputs,
                             const c10d::ReduceScatterOptions& options) override {
    return run(
        {OpType::REDUCE_SCATTER, "ringrun:reduce_scatter"},
        one(reduce_scatter_step(place_, only(outputs), for_each_rank(inputs), options.reduceOp)),
        outputs, options);
  }

  WorkPointer _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                                   const c10d::ReduceScatterOptions& options) override {
    return run({OpType::_REDUCE_SCATTER_BASE, "ringrun:reduce_scatter"},
               one(reduce_scatter_step(place_, output, input, options.reduceOp)), output, options);
  }

  WorkPointer reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::ReduceScatterOptions& options) override {
    check_pairs(outputs, inputs);
    std::vector<Step> steps;
    steps.reserve(inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index)
      steps.push_back(reduce_scatter_step(place_, outputs[index], inputs[index], options.reduceOp));
    return run({OpType::COALESCED, "ringrun:reduce_scatter"}, std::move(steps), outputs, options);
  }

  WorkPointer barrier(const c10d::BarrierOptions& options) override {
    return run({OpType::BARRIER, "ringrun:barrier"}, one(barrier_step()), {}, options);
  }

  // Any call that times out names the ranks that are missing.
  void monitoredBarrier(const c10d::BarrierOptions& options, bool) override {
    c10d::BarrierOptions blocking = options;
    blocking.asyncOp = false;
    if (options.timeout == kNoTimeout)
      blocking.timeout = std::chrono::milliseconds(1);  // as Gloo's
    run({OpType::BARRIER, "ringrun:monitored_barrier"}, one(barrier_step()), {}, blocking);
  }

  WorkPointer broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    return run({OpType::BROADCAST, "ringrun:broadcast"},
               one(broadcast_step(place_, only(tensors), place_.checked(options.rootRank))),
               tensors, options);
  }

  WorkPointer allgather(Lists& outputs, Tensors& inputs,
                        const c10d::AllgatherOptions& options) override {
    const Tensors& parts = for_each_rank(outputs);
    return run({OpType::ALLGATHER, "ringrun:all_gather"},
               one(all_gather_step(place_, parts, only(inputs))), parts, options);
  }

  WorkPointer _allgather_base(at::Tensor& output, at::Tensor& input,
                              const c10d::AllgatherOptions& options) override {
    return run({OpType::_ALLGATHER_BASE, "ringrun:all_gather"},
               one(all_gather_step(place_, output, input)), output, options);
  }

  // `outputs` has a list for each rank.
  WorkPointer allgather_coalesced(Lists& outputs, Tensors& inputs,
                                  const c10d::AllgatherOptions& options) override {
    Lists parts(inputs.size());
    Tensors results;
    for (const Tensors& of_rank : outputs) {
      check_pairs(of_rank, inputs);
      for (std::size_t index = 0; index < inputs.size(); ++index)
        parts[index].push_back(results.emplace_back(of_rank[index]));
    }
    std::vector<Step> steps;
    steps.reserve(inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      check_length(place_, parts[index]);
      steps.push_back(all_gather_step(place_, parts[index], inputs[index]));
    }
    return run({OpType::ALLGATHER_COALESCED, "ringrun:all_gather"}, std::move(steps), results,
               options);
  }

  WorkPointer allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::AllgatherOptions& options) override {
    check_pairs(outputs, inputs);
    std::vector<Step> steps;
    steps.reserve(inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index)
      steps.push_back(all_gather_step(place_, outputs[index], inputs[index]));
    return run({OpType::COALESCED, "ringrun:all_gather"}, std::move(steps), outputs, options);
  }

  WorkPointer gather(Lists& outputs, Tensors& inputs, const c10d::GatherOptions& options) override {
    const int root = place_.checked(options.rootRank);
    const at::TensorList parts = rank_ == root ? for_each_rank(outputs) : at::TensorList();
    return run({OpType::GATHER, "ringrun:gather"},
               one(gather_step(place_, parts, only(inputs), root)), parts, options);
  }

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14
  WorkPointer gather_single(at::Tensor& output, at::Tensor& input,
                            const c10d::GatherOptions& options) override {
    const int root = place_.checked(options.rootRank);
    const at::TensorList whole = rank_ == root ? at::TensorList(output) : at::TensorList();
    return run({OpType::GATHER, "ringrun:gather"}, one(gather_step(place_, whole, input, root)),
               whole, options);
  }
#endif

  WorkPointer scatter(Tensors& outputs, Lists& inputs,
                      const c10d::ScatterOptions& options) override {
    const int root = place_.checked(options.rootRank);
    const at::TensorList parts = rank_ == root ? for_each_rank(inputs) : at::TensorList();
    return run({OpType::SCATTER, "ringrun:scatter"},
               one(scatter_step(place_, only(outputs), parts, root)), outputs, options);
  }

  WorkPointer alltoall(Tensors& outputs, Tensors& inputs,
                       const c10d::AllToAllOptions& options) override {
    return run({OpType::ALLTOALL, "ringrun:all_to_all"},
               one(all_to_all_step(place_, {outputs, Access::write}, list_parts(place_, outputs),
                                   {inputs, Access::read}, list_parts(place_, inputs))),
               outputs, options);
  }

  WorkPointer alltoall_base(at::Tensor& output, at::Tensor& input,
                            std::vector<std::int64_t>& output_rows, std::vector<std::int64_t>& rows,
                            const c10d::AllToAllOptions& options) override {
    return run(
        {OpType::ALLTOALL_BASE, "ringrun:all_to_all"},
        one(all_to_all_step(place_, {output, Access::write}, row_parts(place_, output, output_rows),
                            {input, Access::read}, row_parts(place_, input, rows))),
        output, options);
  }

  WorkPointer send(Tensors& tensors, int destination, int tag) override {
    return run({OpType::SEND, "ringrun:send"},
               one(send_step(only(tensors), place_.checked(destination), tag)), tensors,
               MessageOptions());
  }

  WorkPointer recv(Tensors& tensors, int source, int tag) override {
    return run({OpType::RECV, "ringrun:recv"},
               one(recv_step(only(tensors), place_.checked(source), tag)), tensors,
               MessageOptions());
  }

  WorkPointer recvAnysource(Tensors& tensors, int tag) override {
    return run({OpType::RECVANYSOURCE, "ringrun:recvAnySource"},
               one(recv_step(only(tensors), kAnySource, tag)), tensors, MessageOptions());
  }

 private:
  struct MessageOptions {
    std::chrono::milliseconds timeout = c10d::kUnsetTimeout;
    bool asyncOp = true;
  };

  template <typename Item>
  static const Item& only(const std::vector<Item>& items) {
    TORCH_CHECK_VALUE(items.size() == 1, "expected one tensor for each process, but got ",
                      items.size());
    return items[0];
  }

  const Tensors& for_each_rank(const Lists& lists) const {
    check_length(place_, only(lists));
    return lists[0];
  }

  static void check_pairs(const Tensors& outputs, const Tensors& inputs) {
    TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "expected an output for each of ",
                      inputs.size(), " inputs, but got ", outputs.size());
  }

  static std::vector<Step> one(Step step) {
    std::vector<Step> steps;
    steps.push_back(std::move(step));
    return steps;
  }

  std::optional<c10::Device> gpu_of(const std::vector<Step>& steps) const {
    std::optional<c10::Device> device;
    for (const Step& step : steps) {
      for (const Block* block : {&step.input, &step.output}) {
        if (!block->exists()) continue;
        TORCH_CHECK_VALUE(!device || block->device() == device, "this call has tensors on ",
                          *device, " and on ", block->device(), "; move them to one device");
        device = block->device();
      }
    }
    if (!device || device->is_cpu()) return std::nullopt;
    TORCH_CHECK_VALUE(device->type() == gpu_type_,
                      "the ringrun backend takes tensors on the CPU and on NVIDIA's GPUs, but this "
                      "one is on ",
                      *device, "; use a group with another backend for it");
    return device;
  }

  // PyTorch's default is not applied, so that a late rank is reported and the job goes on.
  std::chrono::milliseconds timeout_of(std::chrono::milliseconds given) const {
    constexpr std::chrono::hours kForever{24 * 365};
    const auto timeout = given == c10d::kUnsetTimeout ? options_->timeout : given;
    return timeout == kBackendDefaultTimeout || timeout > kForever ? kNoTimeout : timeout;
  }

  // Like NCCL's backend, it returns no Work for a blocking call.
  WorkPointer run(const CallKind& kind, std::vector<Step> steps, at::TensorList results,
                  const auto& options) {
    const std::optional<c10::Device> gpu = gpu_of(steps);
    auto work = c10::make_intrusive<Work>(group_, kind, std::move(steps),
                                          timeout_of(options.timeout), ++calls_, gpu);
    if (options.asyncOp) {
      work->start(results.vec());
      return work;
    }
    work->run_blocking();
    return nullptr;
  }

  const std::shared_ptr<Group> group_;
  const Place place_;
  const c10::intrusive_ptr<Options> options_;
  const std::optional<c10::DeviceType> gpu_type_;
  const std::unique_ptr<const Owner> owner_;
  std::atomic<std::uint64_t> calls_ = 0;
};

}  // namespace ringrun::pytorch
