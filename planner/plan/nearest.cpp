#include "planner/plan/nearest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "core/keys.hpp"
#include "core/quantity_text.hpp"
#include "planner/plan/framework.hpp"
#include "planner/plan/ranking.hpp"
#include "planner/search.hpp"
#include "planner/search/placements.hpp"
#include "workload/model.hpp"

namespace stepsim::planner {
namespace {

constexpr int usual_gpus_per_node = 8;
constexpr int most_added_nodes = 256;
constexpr std::size_t most_batches_tried = 12;
constexpr std::array usual_gpu_gibs{16, 24, 32, 48, 80, 96, 141, 180};

/// To three digits, so that the limit is a round number which the plan still meets.
double rounded_up(double value) {
  if (value <= 0) return 0;
  const double step = std::pow(10.0, std::floor(std::log10(value)) - 2);
  return std::stod(fmt::format("{:.4g}", std::ceil(value / step * (1 + 1e-9)) * step));
}

KeyChange deadline_for(Seconds time) {
  const bool hours = time >= Seconds{3600};
  return {"plan.deadline",
          fmt::format("{}{}", rounded_up(time.value() / (hours ? 3600 : 60)), hours ? "h" : "min")};
}

/// The limits that `plan` breaks, each raised to what it needs.
std::vector<KeyChange> limits_for(const Plan& plan, const PlanQuestion& question) {
  std::vector<KeyChange> changes;
  if (question.deadline && plan.time > *question.deadline)
    changes.push_back(deadline_for(plan.time));
  if (question.budget && plan.cost > question.budget)
    changes.push_back({"plan.budget", fmt::format("{}", rounded_up(expense_of(plan)))});
  return changes;
}

class Relaxer {
 public:
  Relaxer(const PlanQuestion& question, const Simulator& simulator, const Progress& progress)
      : question_(question), simulator_(simulator), progress_(progress) {}

  std::vector<Remedy> remedies;

  void relax_limits(const std::vector<Plan>& plans) {
    const auto add = [&](const Plan& plan) {
      const std::vector<KeyChange> changes = limits_for(plan, question_);
      if (std::ranges::count(remedies, changes, &Remedy::changes) == 0)
        remedies.push_back({RemedyKind::demand, changes, plan});
    };
    const auto broken = [&](const Plan& plan) { return limits_for(plan, question_).size(); };
    const auto late = [&](const Plan& plan) { return plan.time > question_.deadline; };
    if (question_.deadline) {
      add(std::ranges::min(plans, {}, [&](const Plan& plan) {
        return std::pair(broken(plan) > late(plan), plan.time);
      }));
    }
    if (question_.budget) {
      add(std::ranges::min(plans, {}, [&](const Plan& plan) {
        return std::pair(question_.deadline && late(plan), expense_of(plan));
      }));
    }
  }

  /// The nearest global batch that some count of the GPUs divides, and that gives a plan.
  bool relax_global_batch() {
    const Range<double> asked = global_batch_of(question_);
    const Training& training = question_.scenario.training;
    const bool fixed = training.micro_batch.stated() && training.grad_accum.stated();
    std::set<std::pair<double, double>> batches;  // By their distance.
    for (const MachineOffer& machine : question_.machines) {
      const Cluster whole = completed(machine.cluster);
      const Batches possible = batches_on(machine, question_);
      for (int gpus = 1; gpus <= whole.gpus();
           gpus += gpus < *whole.gpus_per_node ? 1 : *whole.gpus_per_node) {
        if (!fixed && possible.reach(gpus, asked)) continue;
        for (const double unit : possible.units(gpus)) {
          const double below = fixed ? unit : std::floor(asked.low / unit) * unit;
          for (const double batch : {below, fixed ? unit : below + unit}) {
            const double distance = std::max(asked.low - batch, batch - asked.high);
            if (batch > 0 && distance > 0) batches.emplace(distance, batch);
          }
        }
      }
    }
    std::vector<std::pair<double, double>> tried(batches.begin(), batches.end());
    if (tried.size() > most_batches_tried) {  // The furthest are those of the most GPUs.
      tried.erase(tried.begin() + most_batches_tried - 2, tried.end() - 2);
    }
    return std::ranges::any_of(tried, [&](const auto& entry) {
      PlanQuestion changed = question_;
      changed.global_batch = {entry.second, entry.second};
      return attempt(RemedyKind::demand, changed,
                     {{"plan.global_batch", fmt::format("{:.0f}", entry.second)}});
    });
  }

  /// Each stated setting alone, or else all of them.
  void free_settings() {
    PlanQuestion all_free = question_;
    all_free.scenario = without_tuning(question_.scenario);
    const std::vector<Key> defaults = keys_of(all_free.scenario);
    const std::size_t before = remedies.size();
    std::vector<KeyChange> every;
    for (std::size_t index = 0; index < defaults.size(); ++index) {
      PlanQuestion changed = question_;
      const bool freed = std::visit(
          [&]<class T>(T* setting) {
            const T& usual = *std::get<T*>(defaults[index].setting);
            return !usual.stated() && std::exchange(*setting, usual).stated();
          },
          keys_of(changed.scenario)[index].setting);
      if (!freed) continue;
      every.push_back({std::string(defaults[index].name), "null"});
      attempt(RemedyKind::setting, changed, {every.back()});
    }
    if (remedies.size() == before && every.size() > 1)
      attempt(RemedyKind::setting, all_free, every);
  }

  /// A framework that splits the model, where that has not been searched.
  void change_framework() {
    const std::optional<Framework> framework = framework_with_degrees(question_.scenario);
    if (!framework || framework_to_try(question_)) return;
    PlanQuestion changed = question_;
    changed.scenario.training.framework = *framework;
    const bool found = attempt(RemedyKind::setting, changed,
                               changes_between(question_.scenario, changed.scenario), false);
    if (found && !splits_model(remedies.back().plan.scenario.training)) remedies.pop_back();
  }

  void give_up_headroom() {
    PlanQuestion changed = question_;
    changed.headroom = 0;
    if (question_.headroom > 0) attempt(RemedyKind::demand, changed, {{"plan.headroom", "0"}});
  }

  void add_ram() {
    const Cluster whole = completed(question_.machines.front().cluster);
    PlanQuestion changed = question_;
    Cluster& cluster = changed.machines.front().cluster;
    for (Bytes ram = 32 * gib; ram <= 4096 * gib; ram *= 2) {
      cluster.ram = ram;
      if (ram > whole.ram.value_or(256 * gib) &&
          attempt(RemedyKind::hardware, changed, {{"cluster.ram", exact_text(ram)}})) {
        break;
      }
    }
  }

  void add_disk() {
    constexpr BytesPerSecond usual_drive = 3 * gigabyte_per_second;
    PlanQuestion changed = question_;
    Setting<BytesPerSecond>& speed = changed.machines.front().cluster.nvme_speed;
    if (speed.stated()) return;
    speed = usual_drive;
    attempt(RemedyKind::hardware, changed, {{"cluster.nvme_speed", exact_text(usual_drive)}});
  }

  void add_gpu_memory() {
    const Cluster whole = completed(question_.machines.front().cluster);
    PlanQuestion changed = question_;
    Cluster& cluster = changed.machines.front().cluster;
    for (const int size : usual_gpu_gibs) {
      cluster.gpu_memory = size * gib;
      if (size * gib > whole.gpu_memory.value_or(whole.gpu_at(0).memory) &&
          attempt(RemedyKind::hardware, changed,
                  {{"cluster.gpu_memory", exact_text(size * gib)}})) {
        break;
      }
    }
  }

  /// The fewest GPUs that do: more in the node up to eight, and then more nodes.
  void add_gpus() {
    const Cluster whole = completed(question_.machines.front().cluster);
    PlanQuestion grown = question_;
    grown.goal = Goal::gpus;
    Cluster& cluster = grown.machines.front().cluster;
    const bool uniform = whole.gpu->size() == 1 && whole.pcie->size() == 1 &&
                         whole.nvlink.value_or({}).bridges.empty();
    cluster.gpus_per_node = std::max(*whole.gpus_per_node, uniform ? usual_gpus_per_node : 1);
    for (int nodes = *whole.nodes; nodes <= *whole.nodes + most_added_nodes; nodes *= 2) {
      cluster.nodes = nodes;
      if (cluster.gpus() == whole.gpus()) continue;
      if (question_.global_batch &&
          cluster.gpus() > 2 * batches_on(grown.machines.front(), grown)
                                   .most_gpus(question_.global_batch->high)) {
        return;
      }
      const std::vector<Plan> plans =
          ranked(Survey(grown, simulator_, progress_).plans(), Goal::gpus);
      for (const Plan& plan : plans) {
        if (plan.gpus() > whole.gpus() && grow_to(plan, whole)) return;
      }
    }
  }

  /// What changes the learning is offered, and never chosen.
  void train_less() {
    const Training& training = question_.scenario.training;
    PlanQuestion changed = question_;
    Training& other = changed.scenario.training;
    const bool adapters = trains_adapters(training);
    if (training.precision == Precision::fp32 || training.precision == Precision::tf32) {
      const bool ampere =
          question_.machines.front().cluster.gpu_at(0).architecture >= Architecture::ampere;
      other.precision = ampere ? Precision::bf16 : Precision::fp16;
      learn_otherwise(changed);
      other = training;
    }
    if (!adapters && *training.optimizer <= Optimizer::adamw_fused) {
      other.optimizer = Optimizer::adamw_8bit;
      learn_otherwise(changed);
      other = training;
    }
    const workload::ModelInputs inputs = workload::inputs_of(*question_.scenario.model);
    if (!inputs.has_attention) return;
    if (!adapters) {
      other.peft.method = PeftMethod::lora;
      learn_otherwise(changed);
    }
    if (training.quantization == Quantization::none) {
      other.quantization = Quantization::nf4;
      learn_otherwise(changed);
    }
    other = training;
    if (inputs.recorded) return;
    for (int length = training.seq_len.value_or(0) / 2; length >= 512; length /= 2) {
      other.seq_len = length;
      if (learn_otherwise(changed)) break;
    }
  }

 private:
  bool learn_otherwise(const PlanQuestion& changed) {
    return attempt(RemedyKind::learning, changed,
                   changes_between(question_.scenario, changed.scenario));
  }

  bool grow_to(const Plan& plan, const Cluster& whole) {
    const Cluster& needed = plan.result().scenario.cluster;
    PlanQuestion changed = question_;
    Cluster& cluster = changed.machines.front().cluster;
    std::vector<KeyChange> changes;
    if (*needed.gpus_per_node > *whole.gpus_per_node) {
      cluster.gpus_per_node = *needed.gpus_per_node;
      changes.push_back({"cluster.gpus_per_node", std::to_string(*needed.gpus_per_node)});
    }
    if (*needed.nodes > *whole.nodes) {
      cluster.nodes = *needed.nodes;
      changes.push_back({"cluster.nodes", std::to_string(*needed.nodes)});
    }
    // A global batch that nobody stated grew with the GPUs on offer.
    if (const double batch = plan.result().global_batch;
        !changed.global_batch && batch != global_batch_of(changed).high) {
      changed.global_batch = {batch, batch};
      changes.push_back({"plan.global_batch", fmt::format("{:.0f}", batch)});
    }
    return attempt(RemedyKind::hardware, changed, std::move(changes), false);
  }

  /// Whether `changed` has a plan. If it has none within the limits, those may be raised too.
  bool attempt(RemedyKind kind, const PlanQuestion& changed, std::vector<KeyChange> changes,
               bool may_raise_limits = true) {
    const Survey survey(changed, simulator_, progress_);
    const std::vector<Plan> within = ranked(survey.plans(), changed.goal);
    if (within.empty() && (survey.plans().empty() || !may_raise_limits)) return false;
    const Plan& plan = within.empty() ? *std::ranges::min_element(survey.plans(), {}, &Plan::time)
                                      : within.front();
    for (KeyChange& limit : limits_for(plan, changed)) changes.push_back(std::move(limit));
    remedies.push_back({kind, std::move(changes), plan});
    return true;
  }

  const PlanQuestion& question_;
  const Simulator& simulator_;
  const Progress& progress_;
};

}  // namespace

Nearest nearest_to(const PlanQuestion& question, Survey& survey, const Simulator& simulator,
                   const Progress& progress) {
  Relaxer relaxer(question, simulator, progress);
  const bool one_machine = question.machines.size() == 1 && question.machines.front().name.empty();
  Nearest nearest;
  if (!survey.plans().empty()) {
    relaxer.relax_limits(survey.plans());
    const Remedy& first = relaxer.remedies.front();
    nearest.obstacle =
        first.changes.front().key == "plan.deadline" ? Obstacle::deadline : Obstacle::budget;
    nearest.closest = first.plan;
    relaxer.change_framework();
    if (one_machine && nearest.obstacle == Obstacle::deadline) relaxer.add_gpus();
  } else {
    nearest.closest = survey.leanest();
    const bool divides_badly = question.global_batch && relaxer.relax_global_batch();
    nearest.obstacle =
        divides_badly || !nearest.closest ? Obstacle::global_batch : Obstacle::memory;
    relaxer.free_settings();
    relaxer.change_framework();
    if (nearest.obstacle == Obstacle::memory) {
      if (one_machine) {
        relaxer.add_ram();
        relaxer.add_disk();
        relaxer.add_gpus();
        relaxer.add_gpu_memory();
      }
      relaxer.give_up_headroom();
      relaxer.train_less();
    }
  }
  nearest.remedies = std::move(relaxer.remedies);
  return nearest;
}

}  // namespace stepsim::planner
