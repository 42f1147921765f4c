#include "sim/whole_job/whole_job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/simulate.hpp"
#include "sim/whole_job/preprocessing.hpp"
#include "sim/whole_job/storage.hpp"

namespace stepsim::sim {
namespace {

/// Importing torch and Transformers' Trainer took 14.5 s on one core of a 2 GHz Xeon. On a quicker
/// host, the CUDA context and NCCL's first call take up the difference.
constexpr Seconds launch_time{15};

/// Assumed: copying the page tables of a process of a few GiB. A loader forks its workers in turn.
constexpr Seconds fork_time{0.05};

/// Assumed, for a cold cache: Inductor's own start, and each block that it traces and compiles.
constexpr Seconds compiler_start{20};
constexpr Seconds compile_time_per_block{4};

/// Rounds up, but not for the last bit of a product such as 0.1 * 30.
double whole(double count) { return std::ceil(count * (1 - 1e-14)); }

Seconds usual_compile_time(const Job& job) {
  // These compile block by block, so equal blocks share one graph.
  const bool regional = job.training().framework == Framework::torchtitan ||
                        job.training().framework == Framework::torchtune;
  Seconds time = compiler_start;
  for (const workload::Layer& layer : job.workload.layers)
    time += compile_time_per_block * (regional ? 1 : layer.repeat);
  return time;
}

class Phases {
 public:
  Phases(Result& result, const Job& job)
      : result_(result),
        job_(job),
        cluster_(result.scenario.cluster),
        training_(result.scenario.training),
        data_(result.scenario.data) {}

  WholeJob run(const Parameters& parameters) {
    train();
    start_up();
    evaluate(parameters);
    restart_workers();
    save();
    return whole_job_;
  }

 private:
  [[nodiscard]] double held_out() const {
    const double samples = training_.evaluation.samples.value_or(0);
    return samples < 1 ? samples * data_.samples.value_or(0) : 0;
  }

  [[nodiscard]] double evaluated_samples() const {
    const double samples = training_.evaluation.samples.value_or(0);
    return samples < 1 ? held_out() : samples;
  }

  /// Packing makes fewer, full sequences of the texts.
  [[nodiscard]] double sequences_of(double texts) const {
    if (data_.packing != true || !data_.lengths.mean.has_value() || !training_.seq_len.has_value())
      return texts;
    return texts * std::min(1.0, *data_.lengths.mean / *training_.seq_len);
  }

  /// The ranks among which the samples are dealt.
  [[nodiscard]] double readers() const {
    const bool repeated = data_.sharded == false && job_.runtime != Runtime::data_parallel;
    return repeated ? 1 : job_.data_parallel_ranks();
  }

  [[nodiscard]] double epochs() const {
    return whole_job_.steps / whole_job_.steps_per_epoch.value_or(whole_job_.steps);
  }

  /// As in the Trainer, the last step ends an interval too.
  [[nodiscard]] double times(const Interval& interval) const {
    const double steps = whole_job_.steps;
    if (!interval.every_steps.has_value())
      return std::min(steps, whole(epochs() * interval.per_epoch.value_or(0)));
    const double every = *interval.every_steps;
    return every == 0 ? 0 : whole(steps / whole(every < 1 ? every * steps : every));
  }

  void train() {
    if (data_.samples.has_value()) {
      const double batch = readers() * *training_.micro_batch * *training_.grad_accum;
      const double steps = whole(sequences_of(*data_.samples - held_out()) / batch);
      whole_job_.steps_per_epoch = steps;
      whole_job_.steps = whole(steps * *data_.epochs);
      result_.epoch_time = result_.step_time * steps;
      if (data_.packing == true && !data_.lengths.mean.has_value()) {
        result_.notes.emplace_back(
            "Packing joins texts, so the number of steps is an upper bound. Give "
            "data.lengths.mean, or the texts with --dataset.");
      }
    }
    if (training_.max_steps.has_value()) whole_job_.steps = whole(*training_.max_steps);
    result_.run_time = whole_job_[JobPhase::train] = result_.step_time * whole_job_.steps;
  }

  void start_up() {
    const double processes = job_.is_one_process() ? 1 : *cluster_.gpus_per_node;
    whole_job_[JobPhase::launch] = launch_time * std::max(1.0, processes / *cluster_.cpu_cores);

    if (result_.preprocess_rate && data_.preprocess.cached != true) {
      const double samples = data_.samples.value_or(0) - held_out() + evaluated_samples();
      whole_job_[JobPhase::preprocess] = Seconds{samples / *result_.preprocess_rate};
      if (!data_.samples.has_value())
        result_.notes.emplace_back("The whole job leaves out preprocessing: state data.samples.");
    }

    Startup& startup = training_.startup;
    startup.pretrained.assume(!is_for_pretraining(*training_.framework));
    if (*startup.pretrained) {
      startup.load_speed.assume(*cluster_.nvme_speed);
      whole_job_[JobPhase::load] = load_time(job_, *startup.load_speed);
    }
    whole_job_[JobPhase::build] = startup.build_time.value_or({});
    if (*training_.compile) {
      startup.compile_time.assume(usual_compile_time(job_));
      whole_job_[JobPhase::compile] = *startup.compile_time;
    }
  }

  /// A pass of an evaluation is one of training's forward passes, with its gathers and its loading.
  [[nodiscard]] Seconds evaluation_pass(const Parameters& parameters) const {
    const int batch = *training_.evaluation.batch;
    if (batch == *training_.micro_batch) return result_.forward_time / *training_.grad_accum;
    Scenario step = job_.scenario;
    step.training.micro_batch = batch;
    step.training.max_steps = step.data.samples = Setting<double>{};
    return simulate(step, parameters).forward_time / *training_.grad_accum;
  }

  void evaluate(const Parameters& parameters) {
    Evaluation& evaluation = training_.evaluation;
    Interval& interval = evaluation.interval;
    if (evaluated_samples() == 0) {
      if (times(interval) > 0 && evaluation.samples != 0.0) {
        result_.notes.emplace_back(
            "The whole job leaves out evaluation: state training.evaluation.samples as a count.");
      }
      return;
    }
    evaluation.batch.assume(*training_.micro_batch);
    if (!interval.every_steps.has_value()) interval.per_epoch.assume(1);
    whole_job_.evaluations = times(interval);
    if (whole_job_.evaluations == 0) return;
    const double passes = whole(sequences_of(evaluated_samples()) / readers() / *evaluation.batch);
    whole_job_[JobPhase::evaluate] = whole_job_.evaluations * passes * evaluation_pass(parameters);
  }

  /// Each epoch and each evaluation begins with an empty queue, so it waits for one worker to make
  /// a whole batch, after all of them have been forked.
  void restart_workers() {
    if (*data_.workers == 0) return;
    data_.persistent_workers.assume(false);
    const double starts = whole(epochs()) + whole_job_.evaluations;
    const double forks = *data_.workers * (*data_.persistent_workers ? 1 : starts);
    whole_job_[JobPhase::restart_workers] =
        forks * fork_time + starts * *training_.micro_batch * *data_.cpu_per_sample;
  }

  void save() {
    Saving& saving = training_.save;
    saving.speed.assume(*cluster_.nvme_speed);
    const Write weights = write_weights(job_, *saving.speed);
    whole_job_.saves = times(saving.interval);
    if (whole_job_.saves > 0) saving.with_optimizer.assume(true);
    const Write state = whole_job_.saves > 0 && *saving.with_optimizer
                            ? write_optimizer(job_, *saving.speed)
                            : Write{};
    whole_job_.checkpoint = weights.bytes + state.bytes;
    // The final weights are written in any case.
    whole_job_[JobPhase::save] = whole_job_.saves * (weights.time + state.time) + weights.time;
  }

  Result& result_;
  const Job& job_;
  const Cluster& cluster_;
  Training& training_;
  Data& data_;
  WholeJob whole_job_;
};

void add_preprocessing(Result& result) {
  Scenario& scenario = result.scenario;
  assume_preprocessing(scenario);
  result.preprocess_rate = preprocess_rate(scenario);
  const int cores = *scenario.cluster.cpu_cores;
  if (scenario.data.preprocess.cached == true || busy_threads(scenario) <= cores) return;
  const char* const consequence = scenario.cluster.cpu_cores.stated()
                                      ? ", so more processes would not help"
                                      : ". That number is only assumed: state cluster.cpu_cores";
  result.notes.push_back(fmt::format("Preprocessing has {} busy threads for the node's {} cores{}.",
                                     busy_threads(scenario), cores, consequence));
}

}  // namespace

void add_whole_job(Result& result, const Job& job, const Parameters& parameters) {
  if (preprocesses(job.scenario.data)) add_preprocessing(result);
  if (job.scenario.data.samples.has_value() || job.training().max_steps.has_value())
    result.whole_job = Phases(result, job).run(parameters);
}

}  // namespace stepsim::sim
