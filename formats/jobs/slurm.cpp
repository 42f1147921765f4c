#include <algorithm>
#include <array>

#include "formats/jobs/job.hpp"

namespace stepsim::formats::jobs {
namespace {

using shell::View;
using shell::Word;

constexpr auto short_options = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"-N", "--nodes"},
     {"-np", "--ntasks"},
     {"-npernode", "--ntasks-per-node"},
     {"-n", "--ntasks"},
     {"-c", "--cpus-per-task"},
     {"-G", "--gpus"},
     {"-C", "--constraint"}});

constexpr auto variables = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"SLURM_NNODES", "nodes"},
     {"SLURM_JOB_NUM_NODES", "nodes"},
     {"SLURM_NTASKS", "ntasks"},
     {"SLURM_NPROCS", "ntasks"},
     {"SLURM_NTASKS_PER_NODE", "ntasks_per_node"},
     {"SLURM_CPUS_PER_TASK", "cpus_per_task"},
     {"SLURM_GPUS", "gpus"},
     {"SLURM_GPUS_PER_NODE", "gpus_per_node"},
     {"SLURM_GPUS_ON_NODE", "gpus_per_node"},
     {"SLURM_GPUS_ON_NODE", "gres"}});

}  // namespace

void add_slurm_option(Job& job, const Word& flag, std::span<const Word> values) {
  for (const auto& [short_name, long_name] : short_options) {
    if (!shell::starts_with(flag.text, short_name)) continue;
    const Word joined{shell::copy_of(View(flag.text).subspan(short_name.size()))};
    if (!joined.text.empty() && !shell::is_digit(joined.text.front().character)) continue;
    Word spelt_out{shell::text_of(long_name)};
    spelt_out.text.front().at = flag.text.front().at;
    job.slurm.add_flag(spelt_out, joined.text.empty() ? values : std::span(&joined, 1));
    return;
  }
  if (shell::starts_with(flag.text, "--")) job.slurm.add_flag(flag, values);
}

shell::Environment read_slurm_header(Job& job, const shell::Sources::File& file) {
  job.slurm = {};
  for (const View line : shell::split(file.letters, "\n")) {
    const std::vector<View> pieces = shell::split(line, " \t\"'");
    if (pieces.empty()) continue;
    if (!shell::starts_with(pieces.front(), "#")) break;  // sbatch reads no further.
    if (!shell::equals(pieces.front(), "#SBATCH")) continue;
    std::vector<Word> words;
    for (const View piece : std::span(pieces).subspan(1)) {
      if (shell::starts_with(piece, "#")) break;
      words.push_back({shell::copy_of(piece), shell::span_of(piece)});
    }
    for (std::size_t index = 0; index < words.size(); ++index) {
      const bool has_value = index + 1 < words.size() && !is_flag(words[index + 1]);
      if (is_flag(words[index]))
        add_slurm_option(job, words[index], std::span(words).subspan(index + 1, has_value ? 1 : 0));
    }
  }
  if (job.slurm.entries.empty()) return {};

  shell::Environment environment{{"SLURM_NNODES", shell::text_of("1")},
                                 {"SLURM_JOB_NUM_NODES", shell::text_of("1")}};
  for (const char* name :
       {"SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_PROCID", "SLURM_NODEID"})
    environment[name] = shell::unknown_text();
  for (const auto& [name, option] : variables) {
    const Entry* const entry = job.slurm.find(option);
    if (!entry) continue;
    // The last number of "gpu:a100:8" or "2-4", with its addresses so that an edit finds it.
    const std::size_t start = entry->value.find_last_not_of("0123456789") + 1;
    shell::Text digits = shell::text_of(entry->value.substr(start));
    if (digits.empty() || (start > 0 && !holds(":-", entry->value.substr(start - 1, 1)))) continue;
    for (std::size_t index = 0; index < digits.size() && entry->first_written; ++index) {
      digits[index].at = entry->first_written.begin + start + index;
      digits[index].length = 1;
    }
    environment[std::string(name)] = std::move(digits);
  }
  const auto nodes = shell::integer_of(shell::string_of(environment["SLURM_NNODES"]));
  const auto tasks = shell::integer_of(job.slurm.word({"ntasks_per_node"}));
  constexpr long long most = 1'000'000;
  if (nodes && tasks > 0 && *nodes < most && *tasks < most)
    environment.emplace("SLURM_NTASKS", shell::text_of(std::to_string(*nodes * *tasks)));
  return environment;
}

}  // namespace stepsim::formats::jobs
