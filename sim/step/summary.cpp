#include "sim/step/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "sim/step/memory.hpp"

namespace stepsim::sim {
namespace {

/// Tasks are made in the order of the program, so a collective or a copy belongs to the work that
/// comes before it.
bool is_of_forward(const Schedule& schedule, TaskId task) {
  for (; task >= 0; --task) {
    const Meaning& meaning = schedule.meaning(task);
    if (meaning.cause == Cause::input) break;
    if (meaning.cause == Cause::compute || meaning.cause == Cause::launch)
      return meaning.name == "forward";
  }
  return true;
}

/// Of the critical path.
double forward_share(const Schedule& schedule, const Timeline& timeline) {
  Seconds forward;
  Seconds all;
  for (TaskId task = timeline.last; task != no_id; task = timeline.tasks[task].waited_for) {
    const TaskRun& run = timeline.tasks[task];
    const Seconds time = (run.end - run.start) * schedule.meaning(task).repeats;
    all += time;
    if (is_of_forward(schedule, task)) forward += time;
  }
  return forward / all;
}

Exchanges exchanges_of(const Step& step, const Tally& tally) {
  const auto& [tensor, context, expert] = step.ranks().front().model().exchanged().by_degree;
  if (tally.exchange == Seconds{}) return {};
  const double passes = tally.exchange / (tensor + context + expert);
  return {passes * tensor, passes * context, passes * expert};
}

FlopsPerSecond peak_rate(const Gpu& gpu, Precision precision) {
  if (precision == Precision::fp32) return gpu.fp32;
  return std::max(gpu.fp32, precision == Precision::tf32 ? gpu.tf32 : gpu.fp16);
}

double model_flops_utilisation(const Job& job, double samples_per_second) {
  const Cluster& cluster = job.scenario.cluster;
  FlopsPerSecond peak;
  for (int slot = 0; slot < *cluster.gpus_per_node; ++slot) {
    peak += *cluster.nodes * peak_rate(cluster.gpu_at(slot), *job.training().precision);
  }
  // Frozen weights need no gradient, which is half of backward. DPO has two sequences a sample.
  const double forwards = job.recipe.peft == PeftMethod::none ? 3 : 2;
  const double per_sample = job.has_reference_pass() ? 2 * (forwards + 1) : forwards;
  return per_sample * job.workload.size.forward_per_sample.value() * samples_per_second /
         peak.value();
}

void add_throughput(Result& result, const Job& job) {
  const Training& training = job.training();
  const Data& data = job.scenario.data;
  const double per_rank = static_cast<double>(*training.micro_batch) * *training.grad_accum;
  result.global_batch = per_rank * job.data_parallel_ranks();
  result.samples_per_second = result.global_batch / result.step_time.value();
  result.mfu = model_flops_utilisation(job, result.samples_per_second);
  if (training.seq_len.has_value()) {
    const double length =
        data.padding == Padding::longest
            ? std::min<double>(job.recipe.seq_len, data.lengths.mean.value_or(job.recipe.seq_len))
            : job.recipe.seq_len;
    result.tokens_per_second = result.samples_per_second * length;
  }
}

std::string name_of(const Step& step, const LaneMeaning& lane) {
  if (lane.rank == no_id) return "all ranks";
  const RankClass& members = step.ranks()[lane.rank].members();
  const std::string stage =
      step.job().layout.stages > 1 ? fmt::format("stage {}, ", members.stage) : "";
  return fmt::format("{}GPU {}", stage, fmt::join(members.gpus, ", "));
}

}  // namespace

Result summarize(const Step& step, const Timeline& timeline, const Tally& tally) {
  const Job& job = step.job();
  Result result{.scenario = job.scenario,
                .memory = memory_use(step, timeline),
                .model = job.workload.size,
                .breakdown = tally.breakdown,
                .exchanges = exchanges_of(step, tally),
                .traffic = tally.traffic,
                .gpu_busy = tally.gpu_busy,
                .notes = job.notes,
                .refusals = job.refusals};
  const auto& parts = result.breakdown.values;
  result.step_time = std::accumulate(parts.begin(), parts.end(), Seconds{});
  result.forward_time = result.step_time * forward_share(step.schedule(), timeline);
  result.step_time_range = {result.step_time, result.step_time};
  result.bottleneck = static_cast<Cause>(std::ranges::max_element(parts) - parts.begin());
  result.fits_gpu = result.memory.device <= result.memory.capacity;
  result.fits_host = result.memory.host <= job.scenario.cluster.ram.value_or(result.memory.host);
  add_throughput(result, job);
  return result;
}

Trace trace_of(const Step& step, const Timeline& timeline) {
  const Schedule& schedule = step.schedule();
  const std::span<const Task> tasks = schedule.graph().tasks();
  Trace trace;
  for (const LaneMeaning& lane : schedule.lanes())
    trace.lanes.push_back({name_of(step, lane), std::string(lane.name)});

  std::vector<bool> critical(tasks.size());
  for (TaskId task = timeline.last; task != no_id; task = timeline.tasks[task].waited_for)
    critical[task] = true;

  std::vector<Bytes> allocated;
  for (const Rank& rank : step.ranks()) allocated.push_back(resident_memory(rank));
  for (TaskId id = 0; id < std::ssize(tasks); ++id) {
    const Task& task = tasks[id];
    const TaskRun& run = timeline.tasks[id];
    const Meaning& meaning = schedule.meaning(id);
    if (run.end > run.start) {
      const std::string name = meaning.repeats > 1 ? fmt::format("{} (in each of {} passes)",
                                                                 meaning.name, meaning.repeats)
                                                   : std::string(meaning.name);
      trace.spans.push_back({task.lane, name, meaning.cause, run.start, run.end, critical[id]});
    }
    if (task.pool != no_id) {  // A pool's tasks share one lane, so they come in order.
      Bytes& level = allocated[schedule.lanes()[task.lane].rank];
      trace.memory.push_back({task.lane, run.start, level});
      trace.memory.push_back({task.lane, run.start, level += task.takes});
      trace.memory.push_back({task.lane, run.end, level -= task.returns});
    }
  }
  return trace;
}

}  // namespace stepsim::sim
