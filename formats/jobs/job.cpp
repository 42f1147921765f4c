#include "formats/jobs/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto short_flags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"model", "--model NAME"},
    {"cluster.gpu", "--gpu NAME"},
    {"cluster.gpus_per_node", "--gpus N"},
    {"cluster.nodes", "--nodes N"},
    {"cluster.network.speed", "--network-speed RATE"},
    {"training.strategy", "--strategy NAME"},
    {"training.micro_batch", "--micro-batch N"},
    {"training.grad_accum", "--grad-accum N"},
    {"training.seq_len", "--seq-len N"},
    {"training.precision", "--precision NAME"},
    {"training.attention", "--attention NAME"},
    {"training.checkpointing", "--checkpointing MODE"},
    {"training.optimizer", "--optimizer NAME"},
    {"training.quantization", "--quantization NAME"},
    {"training.peft.rank", "--lora RANK"},
    {"data.epochs", "--epochs N"},
    {"data.lengths.mean", "--dataset FILE"},
});

std::string flag_for(std::string_view key) {
  for (const auto& [name, flag] : short_flags) {
    if (name == key) return std::string(flag);
  }
  return fmt::format("--set {}=VALUE", key);
}

/// Whether the step's time and memory hang on it.
bool is_essential(std::string_view key) {
  return !key.starts_with("data.") && !key.starts_with("training.save") &&
         !key.starts_with("training.evaluation") &&
         !is_one_of(key, {"training.max_steps", "training.cpu_threads"});
}

}  // namespace

std::string written_text(const Entry& entry) {
  const std::string value = entry.value.substr(0, 80);
  if (entry.form == Form::flag)
    return entry.is_bare ? "--" + entry.name : fmt::format("--{} {}", entry.name, value);
  if (entry.is_section) return entry.name;
  return fmt::format("{}{}{}", entry.name, entry.form == Form::config ? ": " : "=", value);
}

std::string value_text(const Node& value) {
  if (!value.list()) return value.text() ? *value.text() : value.description();
  std::vector<std::string> items;
  for (const Node& item : *value.list()) items.push_back(value_text(item));
  return fmt::format("[{}]", joined(items, ","));
}

Job::Job(const std::vector<JobFile>& files, shell::Sources::Disk disk, GpuCount count)
    : sources(files, disk), given(count) {}

std::string Job::place(const Entry* entry) const {
  return entry ? sources.place(entry->at).text() : "";
}

void Job::state(std::string_view key, Node value, const Entry* entry) {
  if (misses(key)) return;
  value.place = entry ? sources.place(entry->at) : Place{};
  facts.insert_or_assign(std::string(key), Fact{std::move(value), entry});
}

void Job::miss(std::string_view key, std::string why, std::uint32_t at, bool required) {
  if (misses(key)) return;
  facts.erase(std::string(key));
  told.missing.push_back(
      {std::string(key), std::move(why), flag_for(key), sources.place(at).text(), required});
}

bool Job::misses(std::string_view key) const {
  return std::ranges::count(told.missing, key, &MissingKey::key) > 0;
}

const Entry* Job::known(std::string_view key, const Entry* entry) {
  if (!entry || !entry->unknown) return entry;
  const shell::Letter& cause = *entry->unknown;
  const std::string_view source = sources.excerpt({cause.at, cause.at + cause.length});
  const std::string line = sources.place(cause.at).text();
  const bool was_missing = misses(key);
  miss(key,
       fmt::format("{} follows from {}{}, which only a run would tell", entry->name,
                   source.empty() ? "something" : quote(source.substr(0, source.find('\n'))),
                   line == place(entry) || line.empty() ? "" : " at " + line),
       entry->at, is_essential(key));
  if (cause.counts_gpus && !was_missing)
    told.missing.back().flag = flag_for("cluster.gpus_per_node");
  return nullptr;
}

std::optional<bool> Job::is_on(std::string_view key, const Entry* entry) {
  if (entry && entry->form == Form::flag && entry->unknown && entry->unknown->unset &&
      entry->value == "?")
    return true;
  return known(key, entry) ? std::optional(entry->is_on()) : std::nullopt;
}

std::optional<double> Job::number(std::string_view key, const Entry* entry) {
  if (!known(key, entry) || entry->word() == "auto") return std::nullopt;
  if (const auto value = entry->number()) return value;
  refuse(*entry, entry->is_bare ? "has no value" : quote(entry->value) + " is not a number",
         "write a number there");
}

void Job::copy_number(std::string_view key, const Entry* entry) {
  if (const auto value = number(key, entry); value > 0) state(key, *value, entry);
}

void Job::copy_switch(std::string_view key, const Entry* entry) {
  if (const auto on = is_on(key, entry)) state(key, *on, entry);
}

void Job::note(const Entry* entry, std::string_view sentence) {
  const std::string where = place(entry);
  std::string text = where.empty() ? std::string(sentence) : fmt::format("{}: {}", where, sentence);
  if (std::ranges::count(told.notes, text) == 0) told.notes.push_back(std::move(text));
}

void Job::leave_out(const Entry* entry, std::string_view effect) {
  if (entry) told.unmodelled.push_back({written_text(*entry), place(entry), std::string(effect)});
}

void Job::will_not_start(const Entry* entry, std::string_view why) {
  if (!entry) return;
  leave_out(entry, why);
  told.refusals.push_back(fmt::format("{} sets {}: {}.", place(entry), written_text(*entry), why));
}

void Job::refuse(const Entry& entry, const std::string& problem, std::string fix) const {
  throw InputError(entry.name, problem, std::move(fix), place(&entry));
}

std::string Job::text(std::string_view key) const {
  const auto found = facts.find(key);
  return found == facts.end() ? "" : value_text(found->second.value);
}

std::optional<double> Job::amount(std::string_view key) const {
  const auto found = facts.find(key);
  if (found == facts.end() || !found->second.value.number()) return std::nullopt;
  return *found->second.value.number();
}

std::optional<double> Job::ranks() const {
  const auto gpus = amount("cluster.gpus_per_node");
  if (!gpus || misses("cluster.nodes")) return std::nullopt;
  double count = *gpus * amount("cluster.nodes").value_or(1);
  for (const char* degree :
       {"training.tensor_parallel", "training.pipeline_parallel", "training.context_parallel"}) {
    if (misses(degree)) return std::nullopt;
    count /= amount(degree).value_or(1);
  }
  return count;
}

void Job::divide_batch(std::string_view key, const Entry& global, double other_factor) {
  const auto total = number(key, &global);
  if (!total || other_factor <= 0) return;
  if (!ranks()) {
    const bool was_missing = misses(key);
    miss(key, fmt::format("it follows from {} and the number of GPUs", written_text(global)),
         global.at, true);
    if (!was_missing)
      told.missing.back().flag =
          flag_for(misses("cluster.nodes") ? "cluster.nodes" : "cluster.gpus_per_node");
    return;
  }
  const double exact = *total / (other_factor * *ranks());
  const double whole = std::max(1.0, std::round(exact));
  state(key, whole, &global);
  if (whole != exact) {
    note(&global, fmt::format("{} does not divide among {} ranks, so a batch of {} is simulated.",
                              written_text(global), *ranks(), whole * other_factor * *ranks()));
  }
}

const shell::Sources::File* Job::file_named(const Entry& naming) {
  const std::size_t unknown = naming.unknown ? naming.value.rfind('?') : std::string::npos;
  if (unknown == std::string::npos) return sources.find(naming.value, folder, naming.at);
  const std::size_t slash = naming.value.find('/', unknown);
  return slash == std::string::npos
             ? nullptr
             : sources.find(naming.value.substr(slash + 1), folder, naming.at);
}

bool Job::load(Sheet& sheet, const Entry& naming) {
  if (trimmed(naming.value).starts_with('{') && !naming.unknown) {
    shell::Text text = shell::text_of(naming.value);
    const shell::Span where = naming.first_written;
    const bool is_literal = where.end - where.begin == text.size();
    for (std::uint32_t index = 0; index < text.size(); ++index) {
      text[index].at = is_literal ? where.begin + index : naming.at;
      text[index].length = is_literal ? 1 : 0;
    }
    sheet.add_config(text, sources);
    return true;
  }
  if (const auto written = script.written.find(shell::base_name(naming.value));
      written != script.written.end() && written->second.size() > 1) {
    sheet.add_config(written->second, sources);
    return true;
  }
  const shell::Sources::File* const file = file_named(naming);
  if (file) sheet.add_config(file->letters, sources);
  return file != nullptr;
}

}  // namespace stepsim::formats::jobs
