#include "sim/step/rank.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "sim/step/step.hpp"

namespace stepsim::sim {
namespace {

/// Max-min fairness serves the lower rate first. Kernels advance in so small a unit that their rate
/// is above any link's, and so they get the SMs that collectives leave.
constexpr double ticks_per_second = 1e15;
constexpr double unlimited = std::numeric_limits<double>::infinity();
constexpr std::array<std::string_view, 4> copy_names{"copy to host", "copy to GPU", "write to disk",
                                                     "read from disk"};

}  // namespace

Rank::Rank(Step& step, int index, RankClass members, const GpuCost& cost)
    : step_(step),
      schedule_(step.schedule()),
      log_(step.log()),
      index_(index),
      members_(std::move(members)),
      cost_(cost),
      host_{.lane = schedule_.add_lane({index, "Python thread"})},
      compute_{.lane = schedule_.add_lane({index, "compute stream"})},
      sms_(schedule_.graph().add_resource(1)),
      pool_(schedule_.graph().add_pool()) {
  const Scenario& scenario = job().scenario;
  if (job().meeting_ranks() > 1 && job().layout.replicas() > 1) {
    const Use all_sms{sms_, 1 / ticks_per_second};
    compute_.route = schedule_.graph().add_route({&all_sms, 1}, unlimited);
  }
  if (*scenario.cluster.cpu_cores <
      *scenario.cluster.gpus_per_node * (1 + *scenario.data.workers)) {
    host_.route = usual_host_route_ = thread_route(step.wiring().cores(members_.node), 1);
  }
}

const Job& Rank::job() const { return step_.job(); }
const ComputeParameters& Rank::parameters() const { return step_.parameters(); }

RouteId Rank::thread_route(ResourceId shared, int threads) {
  const Use use{shared, static_cast<double>(members_.gpus.size()) * threads};
  return schedule_.graph().add_route({&use, 1}, 1);
}

TaskId Rank::emit_host(Task task, std::string_view name, Cause cause) {
  task.lane = host_.lane;
  last_host_task_ = schedule_.add(task, {name, cause, repeats_});
  for (const TaskId event : host_waits_) schedule_.order(event, last_host_task_);
  host_waits_.clear();
  return last_host_task_;
}

TaskId Rank::emit_launches(Seconds time) {
  if (time <= Seconds{} && host_waits_.empty()) return last_host_task_;
  const Task task = host_.route == no_id ? Task{.delay = time}
                                         : Task{.route = host_.route, .amount = time.value()};
  return emit_host(task, activity_, Cause::launch);
}

void Rank::emit_kernels() {
  const Run run = std::exchange(pending_, {});
  if (run.waits_for_gpu) {
    emit_launches(std::exchange(unemitted_host_time_, {}));
    host_waits_.push_back(last_kernels_);
  }
  // With this much of a head start, the host stays ahead of the GPU to the end of the run.
  const Seconds head_start = std::clamp(run.lead - run.gpu, Seconds{}, run.host);
  const TaskId launched = emit_launches(unemitted_host_time_ + head_start);
  unemitted_host_time_ = run.host - head_start;

  const bool shares_sms = compute_.route != no_id && run.gpu > Seconds{};
  const Seconds hidden = run.waits_for_gpu ? Seconds{} : run.launch_in_lead - head_start;
  last_kernels_ = schedule_.add({.lane = compute_.lane,
                                 .route = shares_sms ? compute_.route : no_id,
                                 .delay = shares_sms ? Seconds{} : run.gpu,
                                 .amount = shares_sms ? run.gpu.value() * ticks_per_second : 0,
                                 .pool = pool_,
                                 .takes = run.peak,
                                 .returns = run.peak - run.growth},
                                {activity_, Cause::compute, repeats_, hidden, run.exchange});
  if (log_) log_->add_task(index_, last_kernels_, run.gpu);
  schedule_.order(launched, last_kernels_);
  for (const TaskId event : kernel_waits_) schedule_.order(event, last_kernels_);
  kernel_waits_.clear();
  gpu_busy_ += (run.gpu - run.exchange) * repeats_;
  stream_busy_ += run.gpu * repeats_;
  host_busy_ += run.host * repeats_;
  occupied_ += std::max(run.gpu, run.host) * repeats_;
}

void Rank::flush() {
  if (pending_.gpu > Seconds{}) return emit_kernels();
  unemitted_host_time_ += pending_.host;
  pending_ = Run::memory(pending_.growth, pending_.peak);
}

TaskId Rank::record() {
  if (pending_.gpu > Seconds{} || !kernel_waits_.empty() || !host_waits_.empty() ||
      pending_.host > Seconds{} || last_kernels_ < last_host_task_) {
    emit_kernels();
  }
  return last_kernels_;
}

TaskId Rank::now() {
  flush();
  return emit_launches(std::exchange(unemitted_host_time_, {}));
}

void Rank::wait(TaskId event) {
  if (event == no_id || event == last_kernels_) return;
  flush();
  kernel_waits_.push_back(event);
}

void Rank::block(TaskId event) {
  if (event == no_id) return;
  flush();
  if (unemitted_host_time_ > Seconds{}) now();
  host_waits_.push_back(event);
}

void Rank::begin(std::string_view activity) {
  flush();
  activity_ = activity;
}

void Rank::repeat(double times) {
  if (times == repeats_) return;
  now();
  repeats_ = times;
}

void Rank::begin(const Pass& pass) {
  if (!pass.first) finish();
  repeats_ = pass.repeats;
  activity_ = "forward";
}

void Rank::finish() {
  emit_kernels();
  block(last_kernels_);
  for (const TaskId event : next_pass_waits_) block(event);
  next_pass_waits_.clear();
  now();
}

TaskId Rank::collective(const Collective& call, TaskId after) {
  if (call.group.size == 1 || call.bytes <= Bytes{}) return after;
  const TaskId task = step_.collective(members_.stage, collectives_++, call, repeats_);
  schedule_.order(after, task);
  python(call.calls * parameters().collective_launch);
  return task;
}

TaskId Rank::emit_flow(Stream stream, double amount, TaskId after, std::string_view name,
                       Cause cause) {
  const TaskId task = schedule_.add({.lane = stream.lane, .route = stream.route, .amount = amount},
                                    {name, cause, repeats_});
  schedule_.order(after, task);
  return task;
}

Rank::Stream& Rank::stream_of(Copy kind) {
  Stream& stream = copies_[static_cast<std::size_t>(kind)];
  if (stream.lane != no_id) return stream;
  const topology::Machine& machine = step_.machine();
  const std::vector<Use> uses = step_.wiring().uses(members_, [&](int gpu) {
    if (kind == Copy::to_host) return machine.to_host(gpu);
    return kind == Copy::from_host ? machine.from_host(gpu) : machine.disk(gpu);
  });
  const bool staged = kind <= Copy::from_host && job().training().offload.pin_memory == false;
  const double limit =
      staged ? (parameters().pageable_speed * gigabyte_per_second).value() : unlimited;
  return stream = {schedule_.add_lane({index_, copy_names[static_cast<std::size_t>(kind)]}),
                   schedule_.graph().add_route(uses, limit)};
}

TaskId Rank::copy(Copy kind, Bytes bytes, TaskId after) {
  if (bytes <= Bytes{}) return after;
  const Cause cause = kind <= Copy::from_host ? Cause::pcie : Cause::storage;
  if (index_ == 0) step_.traffic()[cause] += bytes * repeats_;
  const TaskId task = emit_flow(stream_of(kind), bytes.value(), after,
                                copy_names[static_cast<std::size_t>(kind)], cause);
  if (cause == Cause::pcie && job().training().offload.pin_memory == false) block(task);
  return task;
}

TaskId Rank::peer_copy(PeerCopy kind, int peer, Bytes bytes, TaskId after) {
  const topology::Machine& machine = step_.machine();
  const auto path_of = [&](int gpu) {
    return kind == PeerCopy::send ? machine.peer_copy(gpu, peer) : machine.peer_copy(peer, gpu);
  };
  const topology::Path path = path_of(members_.gpus.front());
  const Cause cause = machine.links()[path.loads.front().link].cause;
  if (index_ == 1) step_.traffic()[cause] += bytes * repeats_;
  if (peer_lane_ == no_id) peer_lane_ = schedule_.add_lane({index_, "copy between GPUs"});
  const RouteId route =
      schedule_.graph().add_route(step_.wiring().uses(members_, path_of), unlimited);
  return emit_flow({peer_lane_, route}, bytes.value(), after, "copy between GPUs", cause);
}

TaskId Rank::load(int workers, Seconds cpu_time, TaskId after) {
  if (cpu_time <= Seconds{}) return after;
  if (loader_.lane == no_id) {
    loader_ = {schedule_.add_lane({index_, "loader workers"}),
               thread_route(step_.wiring().cores(members_.node), workers)};
  }
  return emit_flow(loader_, cpu_time.value() / workers, after, "load a batch", Cause::input);
}

void Rank::prepare_input(Seconds cpu_time) {
  if (cpu_time <= Seconds{}) return;
  now();
  const RouteId route = thread_route(step_.wiring().cores(members_.node), 1);
  emit_host({.route = route, .amount = cpu_time.value()}, "prepare a batch", Cause::input);
}

void Rank::update_on_cpu(Bytes traffic) {
  if (cpu_optimizer_route_ == no_id) {
    const double core_speed = (parameters().cpu_core_speed * gigabyte_per_second).value();
    std::vector<Use> uses =
        step_.wiring().uses(members_, [&](int gpu) { return step_.machine().host_memory(gpu); });
    for (Use& use : uses) use.weight /= parameters().cpu_memory_share;
    uses.push_back({step_.wiring().cores(members_.node),
                    static_cast<double>(members_.gpus.size()) / core_speed});
    cpu_optimizer_route_ =
        schedule_.graph().add_route(uses, *job().training().cpu_threads * core_speed);
  }
  now();
  emit_host({.route = cpu_optimizer_route_, .amount = traffic.value()}, "CPU optimizer",
            Cause::cpu_optimizer);
}

void Rank::share_interpreter(bool shares) {
  now();
  host_.route = shares ? thread_route(step_.wiring().interpreter(), 1) : usual_host_route_;
}

}  // namespace stepsim::sim
