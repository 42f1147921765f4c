#include "formats/jobs/settle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/words.hpp"
#include "formats/jobs/job.hpp"
#include "formats/jobs/reading.hpp"

namespace stepsim::formats {
namespace {

/// The document's count where the files say otherwise or nothing; else what they were read for.
int count_for(const ScenarioDocument& document, const std::string& key, int read_for) {
  const Node* const value = document.find(key);
  constexpr double most = 1e6;
  if (!value || !value->number() || *value->number() < 1 || *value->number() > most)
    return read_for;
  const auto& origins = document.job_files->origins;
  const auto own = origins.find(key);
  const bool is_own = own != origins.end() && own->second.value == value->description();
  return is_own ? read_for : static_cast<int>(*value->number());
}

/// Whether no flag or scenario has had a say in the key.
bool is_left_to_files(const ScenarioDocument& document, const std::string& key) {
  const auto& origins = document.job_files->origins;
  const auto origin = origins.find(key);
  const Node* const value = document.find(key);
  if (!value || origin == origins.end()) return !value && origin == origins.end();
  const std::string& place = origin->second.place;
  return value->place.text() == (place.empty() ? default_place : place);
}

void follow_gpu_count(ScenarioDocument& document) {
  const JobFiles& before = *document.job_files;
  const GpuCount count{count_for(document, "cluster.gpus_per_node", before.gpus_per_node),
                       count_for(document, "cluster.nodes", before.nodes)};
  if (count.per_node == before.gpus_per_node && count.nodes == before.nodes) return;

  ImportedJob again = import_job(before.files, shell::Sources::Disk::closed, count);
  std::vector<Change> changes;
  for (const auto& [key, value] : again.keys) {
    const auto old = before.origins.find(key);
    const bool differs = old == before.origins.end() ||
                         old->second.value != again.files.origins[key].value ||
                         old->second.place != again.files.origins[key].place;
    if (differs && !(key == "model" && document.find(key)) && is_left_to_files(document, key))
      changes.push_back({key, value});
  }
  for (const auto& [key, origin] : before.origins) {
    if (!again.files.origins.contains(key) && is_left_to_files(document, key))
      changes.push_back({key, {}});
  }
  document.apply(changes);
  for (const auto& [variable, undoing] : before.unsetting) {
    if (variable != "OMP_NUM_THREADS") again.files.unsetting[variable] = undoing;
  }
  document.job_files = std::make_shared<const JobFiles>(std::move(again.files));
}

/// A link that the machine has is still not used where a variable turns it off.
void hide_links(ScenarioDocument& document, JobFiles& files) {
  for (auto& [variable, undoing] : files.unsetting) {
    for (KeyChange& change : undoing) {
      if (!change.key.starts_with("cluster.")) continue;
      const Written& hidden = files.origins.at(change.key);
      const Node* const present = document.find(change.key);
      if (present && jobs::value_text(*present) == hidden.value) {
        if (present->place.text() != hidden.place)
          change.value = hidden.value;  // So is the machine.
        continue;
      }
      change.value = present ? jobs::value_text(*present) : "null";
      if (present) {
        files.notes.push_back(fmt::format("{}: {} makes {} {}, although the machine has {}.",
                                          hidden.place, variable, change.key, hidden.value,
                                          change.value));
      }
      const Change hiding =
          parse_change(fmt::format("{}={}", change.key, hidden.value), hidden.place);
      document.apply({&hiding, 1});
    }
  }
}

void note_unread(ScenarioDocument& document) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string> shown = document.job_files->unread;
  if (shown.empty()) return;
  if (shown.size() > most_shown) {
    shown[most_shown - 1] =
        fmt::format("and {} more that `stepsim import` lists", shown.size() - most_shown + 1);
    shown.resize(most_shown);
  }
  document.add_note(fmt::format("Not read, and taken to cost nothing: {}.", joined(shown, ", ")));
}

/// The framework itself would keep the global batch, and change the passes.
void note_other_degree(ScenarioDocument& document) {
  const auto is_changed = [&](const char* key) { return !is_left_to_files(document, key); };
  if (document.job_files->front_end == "megatron" && !is_changed("training.grad_accum") &&
      std::ranges::any_of(std::array{"training.tensor_parallel", "training.pipeline_parallel",
                                     "training.context_parallel"},
                          is_changed)) {
    document.add_note(
        "The files' passes a step are kept, so another degree gives another global batch. To keep "
        "that, give --grad-accum.");
  }
}

}  // namespace

void follow_flags(ScenarioDocument& document) {
  if (!document.job_files) return;
  follow_gpu_count(document);
  JobFiles files = *document.job_files;
  hide_links(document, files);
  std::erase_if(files.missing, [&](const MissingKey& each) {
    return document.find(each.key) ||
           (each.key == "training.peft.method" && document.find("training.peft.rank"));
  });
  document.job_files = std::make_shared<const JobFiles>(std::move(files));
}

void settle_job(ScenarioDocument& document) {
  if (!document.job_files) return;
  follow_flags(document);
  const JobFiles& files = *document.job_files;
  const MissingKey* first = nullptr;
  std::string flags;
  for (const MissingKey& each : files.missing) {
    if (!each.required) {
      if (!each.place.empty())
        document.add_note(fmt::format("{}: {}; give {}.", each.place, each.why, each.flag));
      continue;
    }
    if (!first) first = &each;
    if (!jobs::holds(flags, each.flag)) flags.append(" ").append(each.flag);
  }
  if (first)
    throw InputError(first->key, "is missing: " + first->why, "give" + flags, first->place);
  for (const std::string& note : files.notes) document.add_note(note);
  note_unread(document);
  note_other_degree(document);
}

void settle_job(ScenarioDocument& document, std::span<const Change> changes) {
  if (!document.job_files) return;
  follow_gpu_count(document);
  if (std::ranges::count(changes, "cluster.gpu", &Change::key) == 0) return;
  JobFiles files = *document.job_files;
  hide_links(document, files);
}

}  // namespace stepsim::formats
