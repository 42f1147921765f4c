#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/collectives/communicator.hpp"
#include "sim/job/job.hpp"
#include "sim/kernels/kernel_timer.hpp"
#include "sim/kernels/model_cost.hpp"
#include "sim/kernels/run.hpp"
#include "sim/step/ledger.hpp"
#include "sim/step/schedule.hpp"
#include "sim/step/trace_log.hpp"
#include "sim/step/wiring.hpp"

namespace stepsim::sim {

class Step;

/// Forward and backward over one micro-batch.
struct Pass {
  bool first = false;
  bool last = false;
  double repeats = 1;
};

/// `calls` equal collectives in a row, of `bytes` in all, among ranks that hold the same weights.
/// The group's stride counts only those.
struct Collective {
  Group group;
  CollectiveOp op = CollectiveOp::all_reduce;
  Bytes bytes;
  double calls = 1;
  bool of_experts = false;
};

/// How many buckets `bytes` fill. A tensor is never split, however small they are.
[[nodiscard]] inline double calls_for(Bytes bytes, Bytes bucket, double tensors) {
  return std::max(1.0, std::min(bytes / bucket, tensors));
}

enum class Copy { to_host, from_host, to_disk, from_disk };
enum class PeerCopy { send, receive };

/// The model on one kind of GPU.
struct GpuCost {
  GpuCost(const KernelTimer& kernels, const workload::Workload& workload, ExchangeTimer& exchanges)
      : timer(kernels), model(workload, kernels, exchanges) {}
  KernelTimer timer;
  ModelCost model;
};

/// Memory that a rank holds through the whole step.
struct Holdings {
  Bytes weights;
  Bytes optimizer;
  Bytes buffers;
  Bytes gradients;      ///< The part of `buffers` that is the gradients' only home.
  Bytes other_streams;  ///< Passes through the allocator's pools of other streams.
  Bytes host;
  Bytes host_activations;  ///< Of one pass.
};

/// One training process and its GPU, standing for a class of like ones. Its calls are those of
/// CUDA: launch kernels, record an event, wait for one. A task id serves as the event of its end,
/// and `no_id` as one long past. Kernels between two such points become one task.
class Rank {
 public:
  Rank(Step& step, int index, RankClass members, const GpuCost& cost);

  [[nodiscard]] const Step& step() const { return step_; }
  [[nodiscard]] Step& step() { return step_; }
  [[nodiscard]] const Job& job() const;
  [[nodiscard]] const ComputeParameters& parameters() const;
  [[nodiscard]] const KernelTimer& timer() const { return cost_.timer; }
  [[nodiscard]] const ModelCost& model() const { return cost_.model; }
  [[nodiscard]] const RankClass& members() const { return members_; }
  [[nodiscard]] ResourceId sms() const { return sms_; }
  [[nodiscard]] PoolId pool() const { return pool_; }
  [[nodiscard]] Seconds gpu_busy() const { return gpu_busy_; }
  /// Its kernels and exchanges, or their launches if those take longer.
  [[nodiscard]] Seconds least_time() const { return std::max(stream_busy_, host_busy_); }
  /// By its own kernels, exchanges and launches.
  [[nodiscard]] Seconds occupied() const { return occupied_; }
  [[nodiscard]] Schedule& schedule() { return schedule_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }

  Holdings holdings;

  /// Waits until the GPU is idle and the next batch loaded, as copying a batch to the GPU does.
  void begin(const Pass& pass);
  void finish();
  /// Names what follows, for the trace.
  void begin(std::string_view activity);

  /// What follows occurs so many times in a step.
  void repeat(double times);

  void launch(const Run& run) { pending_ += run; }
  void python(double microseconds) { launch(timer().python(microseconds)); }
  void elementwise(Bytes traffic, double kernels = 1) {
    launch(timer().elementwise(traffic, kernels));
  }
  /// Launches a run that takes or returns memory.
  void launch(const Run& run, Held kind) {
    ledger_.add(kind, run.growth, run.peak);
    if (log_) log_->add_change(index_, kind, run, pending_.gpu);
    launch(run);
  }
  void allocate(Bytes bytes, Held kind = Held::buffers) { launch(Run::memory(bytes), kind); }
  void release(Bytes bytes, Held kind = Held::buffers) { launch(Run::memory(-bytes), kind); }
  void use_briefly(Bytes bytes, Held kind = Held::buffers) { launch(Run::memory({}, bytes), kind); }

  /// What `work` would launch, which neither records nor waits.
  Run rehearse(const auto& work) {
    const Run earlier = std::exchange(pending_, {});
    const Ledger ledger = ledger_;
    TraceLog* const log = std::exchange(log_, nullptr);
    work();
    log_ = log;
    ledger_ = ledger;
    return std::exchange(pending_, earlier);
  }

  /// When the GPU has run all that was launched so far.
  TaskId record();
  /// When the host gets here.
  TaskId now();
  /// Later kernels wait for `event`.
  void wait(TaskId event);
  /// The host waits for `event`.
  void block(TaskId event);
  void synchronize() { block(record()); }
  void before_next_pass(TaskId event) { next_pass_waits_.push_back(event); }

  /// Each of these starts after `after`, on a stream of its own kind, and returns its end.
  TaskId collective(const Collective& call, TaskId after);
  TaskId copy(Copy kind, Bytes bytes, TaskId after);
  TaskId peer_copy(PeerCopy kind, int peer, Bytes bytes, TaskId after);
  /// Loader workers spend `cpu_time` in all.
  TaskId load(int workers, Seconds cpu_time, TaskId after);

  /// The training thread itself works on its input.
  void prepare_input(Seconds cpu_time);
  /// The optimizer's threads stream `traffic` through host memory, while the training thread waits.
  void update_on_cpu(Bytes traffic);
  /// Whether the training thread competes for Python's lock with those of the other GPUs.
  void share_interpreter(bool shares);

 private:
  struct Stream {
    LaneId lane = no_id;
    RouteId route = no_id;
  };

  void flush();
  void emit_kernels();
  TaskId emit_host(Task task, std::string_view name, Cause cause);
  TaskId emit_launches(Seconds time);
  TaskId emit_flow(Stream stream, double amount, TaskId after, std::string_view name, Cause cause);
  RouteId thread_route(ResourceId shared, int threads);
  Stream& stream_of(Copy kind);

  Step& step_;
  Schedule& schedule_;
  TraceLog* log_;
  int index_;
  RankClass members_;
  const GpuCost& cost_;

  Stream host_;
  Stream compute_;
  std::array<Stream, 4> copies_;
  Stream loader_;
  LaneId peer_lane_ = no_id;
  RouteId usual_host_route_ = no_id;
  RouteId cpu_optimizer_route_ = no_id;
  ResourceId sms_;
  PoolId pool_;

  std::string_view activity_;
  double repeats_ = 1;
  Run pending_;
  Seconds unemitted_host_time_;
  TaskId last_host_task_ = no_id;
  TaskId last_kernels_ = no_id;
  std::vector<TaskId> kernel_waits_;
  std::vector<TaskId> host_waits_;
  std::vector<TaskId> next_pass_waits_;
  std::size_t collectives_ = 0;
  Seconds gpu_busy_;
  Seconds stream_busy_;
  Seconds host_busy_;
  Seconds occupied_;
  Ledger ledger_;
};

}  // namespace stepsim::sim
