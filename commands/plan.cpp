#include "commands/plan.hpp"

#include <algorithm>

#include "commands/observed.hpp"
#include "commands/pictures.hpp"
#include "core/degrees.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/jobs/edits.hpp"
#include "formats/launch/configs.hpp"
#include "formats/launch/files.hpp"
#include "formats/plan/answer.hpp"
#include "formats/plan/question.hpp"
#include "formats/quantity.hpp"
#include "planner/plan.hpp"
#include "planner/search.hpp"
#include "planner/search/splits.hpp"
#include "report/plan/planning.hpp"
#include "report/plan/reasons.hpp"
#include "sim/simulate.hpp"

namespace stepsim::commands {
namespace {

using formats::ScenarioDocument;

bool is_under(std::string_view key, std::string_view section) {
  return key.starts_with(section) && (key.size() == section.size() || key[section.size()] == '.');
}

/// The keys that the search chooses.
std::vector<std::string_view> searched_keys() {
  Scenario stated;
  for (const Key& key : keys_of(stated))
    std::visit([]<class T>(Setting<T>* setting) { *setting = T{}; }, key.setting);
  stated.training.framework = Framework::megatron;  // Which has them all.
  Scenario freed = planner::without_tuning(std::move(stated));
  std::vector<std::string_view> searched;
  for (const Key& key : keys_of(freed)) {
    if (!key.has_value() || key.assumed()) searched.push_back(key.name);
  }
  return searched;
}

bool names_searched_key(const std::string& key) {
  static const std::vector<std::string_view> searched = searched_keys();
  return key != "training" &&
         std::ranges::any_of(searched, [&](std::string_view each) { return is_under(each, key); });
}

/// What --keep names, and what flags state, with their section.
std::vector<std::string> kept_keys(const Request& request, const PlanOptions& options) {
  std::vector<std::string> kept;
  for (const std::string& typed : split(joined(options.keep, ","), ", ")) {
    const std::string name = formats::plain_key(typed);
    kept.push_back(name.starts_with("training.") ? name : "training." + name);
    if (names_searched_key(kept.back())) continue;
    std::vector<std::string_view> known = searched_keys();
    for (std::string_view& key : known) key.remove_prefix(key.find('.') + 1);
    throw InputError("", formats::quote(typed) + " is not a setting that plan changes",
                     formats::suggestion(name, known, "those are " + joined(known, ", ")),
                     "--keep");
  }
  for (const formats::Change& change : request.changes)
    kept.push_back(formats::plain_key(change.key));
  return kept;
}

/// Makes the job's own settings a baseline, and frees those that are not kept.
void start_from(const Scenario& baseline, const std::vector<std::string>& kept,
                const Knowledge& known, PlanQuestion& question) {
  Scenario own = sim::simulate(question.scenario, known.parameters).scenario;
  Scenario freed = planner::without_tuning(question.scenario);
  const std::vector<Key> from = keys_of(own);
  const std::vector<Key> to = keys_of(freed);
  for (std::size_t index = 0; index < to.size(); ++index) {
    const std::string name(to[index].name);
    const auto keeps = [&](const std::string& key) { return is_under(name, key); };
    if (!std::ranges::any_of(kept, keeps) || !names_searched_key(name)) continue;
    if (!from[index].has_value()) {
      if (is_degree(name)) *std::get<Setting<int>*>(to[index].setting) = 1;
      continue;
    }
    std::visit([&]<class T>(T* setting) { *setting = **std::get<T*>(from[index].setting); },
               to[index].setting);
  }
  question.scenario = std::move(freed);
  question.baseline = baseline;
  const double batch = sim::simulate(baseline, known.parameters).global_batch;
  if (!question.global_batch) question.global_batch = {batch, batch};
}

/// The settings in which the best plan differs from the job's files, and its GPUs if it has fewer.
std::vector<KeyChange> changes_of(const Planning& planning) {
  const Plan& best = planning.plans.front();
  const Plan& baseline = *planning.baseline;
  Scenario before = baseline.result().scenario;
  Scenario after = best.result().scenario;
  const std::vector<Key> from = keys_of(before);
  const std::vector<Key> to = keys_of(after);
  Scenario stated = best.scenario;
  const std::vector<Key> chosen = keys_of(stated);
  const bool same_backend =
      formats::uses_deepspeed(before.training) == formats::uses_deepspeed(after.training) &&
      formats::uses_fsdp(before.training) == formats::uses_fsdp(after.training);
  const bool same_strategy = *before.training.strategy == *after.training.strategy;

  const std::vector<KeyChange> of_split = planner::split_changes(before.training, after.training);
  std::vector<KeyChange> changes = of_split;
  for (std::size_t index = 0; index < to.size(); ++index) {
    const std::string name(to[index].name);
    const bool counts = name == "cluster.gpus_per_node" || name == "cluster.nodes";
    if (!counts && !names_searched_key(name)) continue;
    if (std::ranges::count(of_split, name, &KeyChange::key) > 0) continue;
    if (!to[index].has_value()) continue;
    // What the files state for one backend does not bear on another, which has its own defaults.
    const bool is_default = !chosen[index].has_value() || chosen[index].assumed();
    const bool was_default = !from[index].has_value() || from[index].assumed();
    if (is_default && (was_default || !same_backend)) continue;
    if (!from[index].has_value() || from[index].value_text() != to[index].value_text() ||
        (!same_strategy && !is_default && was_default && name == "training.bucket_size")) {
      changes.push_back({name, to[index].value_text()});
    }
  }
  if (std::ranges::max(best.devices) >= std::ssize(best.devices) &&
      best.devices != planning.baseline->devices)
    changes.push_back({"environment.CUDA_VISIBLE_DEVICES", formats::devices_text(best)});
  return changes;
}

/// The search numbers the GPUs that the job sees. Where its script picks them, they keep its
/// numbers.
void renumber_devices(const JobFiles& files, Planning& planning) {
  const auto listed = files.environment.find("CUDA_VISIBLE_DEVICES");
  if (listed == files.environment.end()) return;
  std::vector<int> numbers;
  for (const std::string& word : split(listed->second.value, ", ")) {
    const std::optional<double> number = formats::parse_number(word);
    if (!number || *number < 0 || *number > 1024) return;
    numbers.push_back(static_cast<int>(*number));
  }
  const auto renumber = [&](Plan& plan) {
    if (std::ranges::max(plan.devices) >= std::ssize(numbers)) return;
    for (int& device : plan.devices) device = numbers[device];
  };
  for (auto* plans : {&planning.plans, &planning.frontier, &planning.strategies})
    std::ranges::for_each(*plans, renumber);
  for (auto* plan : {&planning.all_gpus, &planning.baseline}) {
    if (*plan) renumber(**plan);
  }
}

void emit(Planning& planning, const formats::Node& model, const PlanOptions& options) {
  if (planning.plans.empty()) {
    planning.notes.emplace_back("Nothing was written, since there is no plan.");
    return;
  }
  const formats::LaunchNames given{*options.emit, options.script.value_or(""),
                                   model.text() ? *model.text() : ""};
  const formats::LaunchFiles launch =
      planning.baseline ? formats::LaunchFiles{formats::edited_files(planning.edits)}
                        : formats::launch_files(planning.plans.front(), given);
  planning.written = formats::write_folder(*options.emit, launch.files, options.force);
  planning.notes.insert(planning.notes.end(), launch.notes.begin(), launch.notes.end());
}

}  // namespace

Answer plan(const Request& request, const PlanOptions& options) {
  const Knowledge known = knowledge(request);
  const Input input = read_input(request);
  const std::vector<std::string> kept = kept_keys(request, options);
  if (options.emit && input.scenario.list()) {
    throw InputError("", "the files are of one plan, and the input is a list of scenarios",
                     "put that scenario in a file of its own", "--emit");
  }

  return answer_each(input, request, [&](const ScenarioDocument& given) {
    const ScenarioDocument document = formats::with_a_cluster(given);
    PlanQuestion question = formats::read_plan_question(document);
    question.exhaustive = options.exhaustive;

    // A real run of a job's files was made with their settings, and not with those of the flags.
    Request as_written = request;
    std::erase_if(as_written.changes, [&](const formats::Change& change) {
      return names_searched_key(formats::plain_key(change.key));
    });
    const ScenarioDocument own =
        document.job_files ? formats::with_a_cluster(document_of(input, as_written)) : document;
    const Observed observed = read_observed(own, request, known);
    question.observations = observed.observations;

    Planning planning = locating_errors(document, [&] {
      if (document.job_files) {
        std::vector<std::string> pinned = formats::fixed_keys(*document.job_files);
        pinned.insert(pinned.end(), kept.begin(), kept.end());
        start_from(runnable_scenario(own, known), pinned, known, question);
      }
      return planner::plan(question, known, request.progress);
    });
    add_notes(document, planning.notes);
    observed.add_notes(planning.notes);
    if (document.job_files) {
      planning.unmodelled = document.job_files->unmodelled;
      renumber_devices(*document.job_files, planning);
      if (!planning.plans.empty()) planning.changes = changes_of(planning);
      planning.edits =
          formats::edit_job(*document.job_files, planning.changes, options.emit.value_or(""));
    }
    report::add_reasons(planning);
    if (options.emit) emit(planning, *document.find("model"), options);
    return answer_with(std::move(planning), formats::planning_node, report::planning_text,
                       PageMaker(request));
  });
}

}  // namespace stepsim::commands
