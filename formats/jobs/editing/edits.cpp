#include "formats/jobs/edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "formats/changes.hpp"
#include "formats/jobs/editing/puts.hpp"
#include "formats/jobs/editing/splices.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace jobs {
namespace {

/// One spelling for each value of a key. No value is the key's fixed default, where it has one.
std::string canonical(const std::string& key, const std::string& value) {
  Scenario scenario;
  for (const Key& each : keys_of(scenario)) {
    if (each.name != key) continue;
    try {
      if (!value.empty())
        read_setting(each, parse_change(fmt::format("{}={}", key, value), "").value);
    } catch (const InputError&) {
      return value;
    }
    const std::string text = each.has_value() ? each.value_text() : "";
    const bool is_off_by_default =
        !is_one_of(key, {"training.overlap_comm", "training.offload.pin_memory",
                         "training.save.with_optimizer", "training.sync_every_pass", "data.sharded",
                         "cluster.p2p", "cluster.nvlink"});
    const bool is_degree = key.ends_with("_parallel") || key == "training.virtual_stages";
    const bool is_usual = is_one_of(text, {"false", "none", "1f1b", "ring"}) ||
                          (is_degree && text == "1" && key != "training.expert_tensor_parallel");
    return is_off_by_default && is_usual ? "" : text;
  }
  return value;
}

/// Edits one setting at a time, and reads the files again after each: a variable or a sum in a
/// script may carry an edit further than it was meant to go.
class Editor {
 public:
  Editor(const JobFiles& job, std::span<const KeyChange> changes)
      : files_(job.files), count_{job.gpus_per_node, job.nodes, false} {
    job_ = read(files_);
    for (const auto& [key, origin] : job.origins) wanted_.values[key] = origin.value;
    for (const auto& [key, value] : changes) wanted_.values[key] = value == "null" ? "" : value;
    if (!job_->script_file) {  // The command says how many GPUs the job sees.
      count_ = {
          wanted_["cluster.gpus_per_node"].empty() ? 0 : wanted_.whole("cluster.gpus_per_node"),
          wanted_["cluster.nodes"].empty() ? 0 : wanted_.whole("cluster.nodes"), false};
      job_ = read(files_);
    }

    // What decides where other settings go comes first.
    keys_ = {"cluster.nodes", "cluster.gpus_per_node", "training.strategy", "training.peft.method"};
    std::erase_if(keys_, [&](const std::string& key) {
      return key.starts_with("training.") && std::ranges::count(changes, key, &KeyChange::key) == 0;
    });
    for (const KeyChange& change : changes) keys_.push_back(change.key);
    if (changes.empty()) keys_.clear();
  }

  void edit() {
    if (keys_.empty()) return;
    const Names kept{"training.micro_batch",   "training.grad_accum", "training.seq_len",
                     "training.peft.rank",     "data.workers",        "training.virtual_stages",
                     "training.checkpointing", "training.shard_group"};
    for (const Site site : {Site::assignment, Site::use, Site::use}) {
      for (const std::string& key : keys_) {
        const bool is_open = key == "cluster.gpus_per_node" && wanted_[key].empty();
        if (!is_open && !has(key)) write(key, site);
      }
      for (const std::string_view key : kept) {
        if (!wanted_[key].empty() && !has(std::string(key))) write(std::string(key), site);
      }
      for (const std::string key : {"training.overlap_comm", "training.bucket_size"}) {
        // A new JSON takes these over from the preset that it replaces.
        if (!job_->deepspeed.config.empty() && !wanted_[key].empty() && job_->text(key).empty())
          write(key, site);
      }
      // Its data-parallel degrees must multiply to the GPUs, whatever has changed.
      if (job_->text("training.framework") == "torchtitan" && job_->ranks())
        write("training.strategy", site);
      const Entry* const total = job_->deepspeed.find("train_batch_size");
      if (total && total->number()) write("training.micro_batch", site);
    }
  }

  [[nodiscard]] bool has(const std::string& key) const {
    const std::string name = key.substr(key.find('.') + 1);
    if (key.starts_with("environment.") || key.starts_with("settings.")) {
      const Entry* const entry =
          (key.starts_with('e') ? job_->environment : job_->settings).written({name});
      if (!entry)
        return is_one_of(wanted_[key], {"", "false"}) ||
               (!job_->script_file && key.starts_with('e'));
      return entry->value == wanted_[key] || entry->word() == wanted_[key];
    }
    const std::string found = job_->text(key);
    if (key == "training.sync_every_pass" &&
        found.empty()) {  // From ZeRO-2 on, every pass reduces.
      const bool always = is_one_of(job_->text("training.strategy"), {"zero2", "zero3"});
      return wanted_[key].empty() || (wanted_[key] == "true") == always;
    }
    if (key == "training.cpu_threads" && !job_->script_file) return true;
    if (key == "training.strategy" && wanted_.ranks() == 1 &&
        is_one_of(wanted_[key], {"single", "ddp", "dp"}) && is_one_of(found, {"single", ""}))
      return !job_->misses(key);
    if (key == "training.strategy" && found.empty() && wanted_[key] == "ddp")
      return !job_->misses(key);
    if (key == "training.strategy" &&
        wanted_.ranks() * wanted_.number("training.context_parallel") == 1 &&
        job_->text("training.framework") == "torchtitan")
      return true;  // One rank has nothing to shard.
    return canonical(key, found) == canonical(key, wanted_[key]);
  }

  [[nodiscard]] const std::vector<JobFile>& files() const { return files_; }
  [[nodiscard]] std::string command(const std::string& folder) const {
    return start_command(*job_, wanted_, folder);
  }

 private:
  [[nodiscard]] std::unique_ptr<Job> read(const std::vector<JobFile>& files) const {
    auto job = std::make_unique<Job>(files, shell::Sources::Disk::closed, count_);
    read_job(*job);
    return job;
  }

  void apply(const Splice& splice) {
    const shell::Sources::File* const file = job_->sources.file_at(splice.span.begin);
    if (!file || job_->sources.file_at(splice.span.end) != file ||
        splice.span.end < splice.span.begin)
      return;
    std::string text;
    const bool has_returns = holds(file->text, "\r\n");
    for (const char letter : splice.text)
      text += letter == '\n' && has_returns ? "\r\n" : std::string(1, letter);
    std::vector<JobFile> edited = files_;
    std::ranges::find(edited, file->path, &JobFile::path)
        ->text.replace(splice.span.begin - file->first, splice.span.end - splice.span.begin, text);
    try {
      job_ = read(edited);
      files_ = std::move(edited);
    } catch (const InputError&) {
      return;  // The edit broke the file, so it is not made, and its key ends up unwritten.
    }
  }

  void write(const std::string& key, Site site) {
    const bool needs_ranks =
        !is_one_of(wanted_["training.strategy"], {"", "single", "dp", "layer-split"});
    if (key == "training.strategy" && needs_ranks && job_->told.launcher == "python")
      apply({job_->python_words,
             fmt::format("torchrun --nproc_per_node {}", wanted_.whole("cluster.gpus_per_node"))});
    JobFile new_config;
    const Puts puts = puts_for(*job_, key, wanted_, new_config);
    if (!new_config.path.empty() &&
        std::ranges::count(files_, new_config.path, &JobFile::path) == 0)
      files_.push_back(new_config);
    for (const Put& put : puts) apply(splice_for(*job_, put, site));
    if (!new_config.path.empty() && job_->deepspeed.config.empty() &&
        files_.back().path == new_config.path)
      files_.pop_back();
  }

  std::vector<JobFile> files_;
  GpuCount count_;
  std::unique_ptr<Job> job_;
  Wanted wanted_;
  std::vector<std::string> keys_;
};

}  // namespace
}  // namespace jobs

JobEdits edit_job(const JobFiles& job, std::span<const KeyChange> changes,
                  const std::string& folder) {
  jobs::Editor editor(job, changes);
  editor.edit();

  JobEdits edits{.command = editor.command(folder)};
  for (std::size_t index = 0; index < editor.files().size(); ++index) {
    const JobFile& file = editor.files()[index];
    const bool is_new = index >= job.files.size();
    const bool changed = is_new || file.text != job.files[index].text;
    edits.files.push_back({file.path, file.text, changed, is_new});
    if (!changed || is_new) continue;
    const std::vector<LineEdit> lines = jobs::line_edits(job.files[index], file.text);
    edits.lines.insert(edits.lines.end(), lines.begin(), lines.end());
  }
  for (const KeyChange& change : changes) {
    if (!editor.has(change.key)) edits.unwritten.push_back(change);
    const bool is_in_command =
        change.key.starts_with("environment.") ||
        jobs::is_one_of(change.key,
                        {"cluster.gpus_per_node", "cluster.nodes", "training.cpu_threads"});
    edits.command_changed = edits.command_changed || (is_in_command && !edits.command.empty());
  }
  // torchtitan's older releases mix precisions only where they shard the weights.
  const auto precision = job.origins.find("training.precision");
  if (job.front_end == "torchtitan" && precision != job.origins.end() &&
      !editor.has(precision->first) &&
      std::ranges::count(changes, precision->first, &KeyChange::key) == 0)
    edits.unwritten.push_back({precision->first, precision->second.value});
  return edits;
}

std::vector<std::string> fixed_keys(const JobFiles& job) {
  if (job.front_end == jobs::torchtitan.name)
    return {"training.sync_every_pass", "training.sequence_parallel",
            "training.overlap_tensor_comm"};
  if (job.front_end == jobs::torchtitan_recipe.name)
    return {"training.context_parallel", "training.context_method", "training.overlap_tensor_comm"};
  return {};
}

}  // namespace stepsim::formats
