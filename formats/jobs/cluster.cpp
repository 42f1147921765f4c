// How many GPUs and nodes each launcher takes.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr std::string_view gpus_key = "cluster.gpus_per_node";
constexpr std::string_view nodes_key = "cluster.nodes";

/// The number after the last colon: "gpu:a100:8", and torchrun's "1:4" nodes.
std::optional<double> last_number(const Entry& entry) {
  return Entry{.value = entry.value.substr(entry.value.find_last_of(":-") + 1)}.number();
}

void count_list(Job& job, const Entry* list) {
  if (!job.known(gpus_key, list)) return;
  if (list->items().empty() || list->value == "-1")
    job.refuse(*list, "hides every GPU, and only training on GPUs is simulated",
               "list the GPUs, as in 0,1");
  job.state(gpus_key, static_cast<double>(list->items().size()), list);
}

/// What a job gets that takes all the GPUs it sees.
void count_visible(Job& job) {
  const Entry* const listed = job.environment.find("CUDA_VISIBLE_DEVICES");
  if (listed && listed->at != 0) return count_list(job, listed);
  const double nodes = job.amount(nodes_key).value_or(1);
  if (const Entry* each = job.known(gpus_key, job.slurm.find({"gpus_per_node", "gres"}))) {
    if (holds(each->value, "gpu") || each->name != "gres")
      job.state(gpus_key, last_number(*each).value_or(1), each);
  } else if (const Entry* all = job.slurm.find("gpus"); all && last_number(*all)) {
    job.state(gpus_key, std::ceil(*last_number(*all) / nodes), all);
  } else if (const Entry* per_task = job.slurm.find("gpus_per_task");
             per_task && last_number(*per_task)) {
    const Entry* const tasks = job.slurm.find("ntasks_per_node");
    job.state(gpus_key, *last_number(*per_task) * (tasks ? tasks->number().value_or(1) : 1),
              per_task);
  }
  if (!job.facts.contains(gpus_key) && job.given.per_node > 0)
    job.state(gpus_key, job.given.per_node);
}

void count_nodes(Job& job, const Entry* nodes) {
  if (!job.known(nodes_key, nodes)) return;
  if (const auto count = last_number(*nodes); count >= 1)
    return job.state(nodes_key, *count, nodes);
  job.refuse(*nodes, quote(nodes->value) + " is not a number of nodes", "write 1 or more");
}

void count_processes(Job& job, const Entry* processes) {
  if (!processes || is_one_of(processes->word(), {"gpu", "auto", "-1"})) return count_visible(job);
  if (const auto count = job.number(gpus_key, processes)) job.state(gpus_key, *count, processes);
}

void count_for_torchrun(Job& job) {
  job.launcher.add_defaults("nnodes=1 nproc_per_node=1");
  const Entry* processes = job.launcher.written({"nproc_per_node", "nproc", "unknown_options"});
  count_nodes(job, job.launcher.find({"nnodes", "nnode"}));
  count_processes(job, processes ? processes : job.launcher.find("nproc_per_node"));
}

/// Applies "host:0,1@other" to the hosts.
void filter_hosts(Job& job, const Entry& filter) {
  const bool includes = filter.name != "exclude" && filter.name != "e";
  std::vector<std::pair<std::string, int>> included;
  for (const std::string& part : split(filter.value, "@")) {
    const std::size_t colon = std::min(part.find(':'), part.size());
    const std::string name = part.substr(0, colon);
    const int listed = static_cast<int>(split(part.substr(colon), ":,").size());
    const auto host = std::ranges::find(job.hosts, name, &std::pair<std::string, int>::first);
    if (includes)
      included.emplace_back(name, listed > 0 || host == job.hosts.end() ? listed : host->second);
    if (!includes && host != job.hosts.end()) host->second = listed > 0 ? host->second - listed : 0;
  }
  if (includes) job.hosts = std::move(included);
  if (!includes) std::erase_if(job.hosts, [](const auto& host) { return host.second <= 0; });
}

void count_hosts(Job& job, const Entry* origin) {
  const auto [fewest, most] =
      std::ranges::minmax(job.hosts, {}, &std::pair<std::string, int>::second);
  job.state(nodes_key, static_cast<double>(job.hosts.size()), origin);
  if (most.second == 0) return count_visible(job);
  job.state(gpus_key, most.second, origin);
  if (fewest.second != most.second)
    job.leave_out(origin,
                  fmt::format("the nodes differ, and each is simulated with {} GPUs", most.second));
}

/// DeepSpeed heeds CUDA_VISIBLE_DEVICES only where nothing else picks the GPUs.
void count_for_deepspeed(Job& job) {
  const Sheet& flags = job.launcher;
  const Entry* const named = flags.find({"hostfile", "h"});
  const Entry* const filter =
      job.known(gpus_key, flags.find({"include", "i", "exclude", "e", "unknown_options"}));
  const Entry* const nodes = flags.find("num_nodes");
  const Entry* const gpus = flags.find({"num_gpus", "num_accelerators"});
  if (named && job.hosts.empty()) {
    if (const auto written = job.script.written.find(shell::base_name(named->value));
        written != job.script.written.end()) {
      if (!shell::unknown_in(written->second)) job.hosts = hosts_in(written->second, job);
      job.hostfile = *named;
    } else if (const shell::Sources::File* file = job.file_named(*named)) {
      read_hostfile(job, *file);
    }
  }
  const bool lacks_hosts =
      named && job.hosts.empty() && named->is_on() && named->value != "/dev/null";
  if (filter && job.hosts.empty() && is_one_of(filter->name, {"exclude", "e"})) {
    job.miss(gpus_key,
             written_text(*filter) + " leaves a number of GPUs that the files do not give",
             filter->at, true);
  } else if (filter) {
    filter_hosts(job, *filter);
  }
  if (const auto count = job.number(nodes_key, nodes);
      count >= 1 && *count < static_cast<double>(job.hosts.size()))
    job.hosts.resize(static_cast<std::size_t>(*count));

  if (!job.hosts.empty()) {
    count_hosts(job, filter ? filter : &job.hostfile);
  } else if (lacks_hosts) {
    const std::string why =
        fmt::format("the hostfile {} was not found; give it after the script", quote(named->value));
    if (!nodes) job.miss(nodes_key, why, named->at, true);
    if (!gpus) job.miss(gpus_key, why, named->at, true);
  } else {
    job.state(nodes_key, 1);
    if (!gpus) count_visible(job);
  }
  job.copy_number(nodes_key, nodes);
  if (gpus) count_processes(job, gpus);
}

/// Accelerate counts the processes of all machines.
void count_for_accelerate(Job& job) {
  const Sheet& sheet = job.accelerate;
  const auto setting = [&](std::string_view name) {
    const Entry* const passed_on = job.settings.written({name});  // By `trl` and `axolotl`.
    return passed_on ? passed_on : sheet.find(name);
  };
  count_nodes(job, setting("num_machines"));
  const Entry* const processes = setting("num_processes");
  if (const auto count = job.number(gpus_key, processes)) {
    if (job.misses(nodes_key))
      return job.miss(gpus_key, "it follows from the number of machines", processes->at, true);
    const double nodes = job.amount(nodes_key).value_or(1);
    return job.state(gpus_key, std::ceil(*count / nodes), processes);
  }
  if (const Entry* unread = sheet.find("unread_config"); unread && sheet.config.empty())
    return job.miss(gpus_key,
                    fmt::format("{} was not found; give it after the script", quote(unread->value)),
                    unread->at, true);
  const Entry* const listed = sheet.find("gpu_ids");
  listed && listed->word() != "all" ? count_list(job, listed) : count_visible(job);
}

/// srun and mpirun, where each task is a rank.
void count_tasks(Job& job) {
  count_nodes(job, job.slurm.find("nodes"));
  const Entry* const each = job.slurm.find({"ntasks_per_node", "npernode"});
  const Entry* const all = job.slurm.find({"ntasks", "np"});
  const double nodes = job.amount(nodes_key).value_or(1);
  const double tasks = each ? job.number(gpus_key, each).value_or(1)
                            : std::ceil(job.number(gpus_key, all).value_or(1) / nodes);
  job.is_distributed = tasks * nodes > 1;
  tasks > 1 ? job.state(gpus_key, tasks, each ? each : all) : count_visible(job);
}

/// LLaMA-Factory and ms-swift start torchrun themselves, as these variables say.
void count_from_variables(Job& job) {
  const Entry* const processes = job.environment.find("NPROC_PER_NODE");
  const Entry* const nodes = job.environment.find("NNODES");
  count_nodes(job, nodes);
  count_processes(job, processes);
  const bool uses_torchrun = job.front_end == &swift
                                 ? processes || nodes || !job.script_file
                                 : job.environment.first_on({"FORCE_TORCHRUN"}) ||
                                       job.amount(gpus_key) > 1 || job.given.per_node > 1;
  job.is_distributed = uses_torchrun || job.front_end == &llama_factory;
  if (job.script_file || (uses_torchrun && job.front_end == &llama_factory))
    job.told.launcher = uses_torchrun ? "torchrun" : "python";
}

/// torchrun starts its ranks whatever they see.
void note_hidden_gpus(Job& job) {
  const Entry* const listed = job.environment.written({"CUDA_VISIBLE_DEVICES"});
  if (job.told.launcher != "torchrun" || !listed || listed->unknown) return;
  const double ranks = job.amount(gpus_key).value_or(0);
  if (const std::size_t seen = listed->items().size(); ranks > static_cast<double>(seen)) {
    job.note(listed,
             fmt::format("CUDA_VISIBLE_DEVICES lists {} of the {} GPUs that the ranks need, "
                         "so the job fails as it is written. All {} are simulated.",
                         seen, ranks, ranks));
  }
}

/// Slurm confines a job to the cores and the memory that it asked for.
void read_allotted_cores(Job& job) {
  const auto count = [&](std::string_view name) {
    const Entry* const entry = job.slurm.find(name);
    return entry ? entry->number() : std::nullopt;
  };
  const double nodes = job.amount(nodes_key).value_or(1);
  const double tasks =
      count("ntasks_per_node").value_or(std::ceil(count("ntasks").value_or(1) / nodes));
  const std::optional<double> gpus = job.amount(gpus_key);
  if (const auto each = count("cpus_per_task"); each >= 1) {
    job.state("cluster.cpu_cores", *each * std::max(tasks, 1.0), job.slurm.find("cpus_per_task"));
  } else if (const auto for_a_gpu = count("cpus_per_gpu"); for_a_gpu >= 1 && gpus) {
    job.state("cluster.cpu_cores", *for_a_gpu * *gpus, job.slurm.find("cpus_per_gpu"));
  }
}

void read_allotted_memory(Job& job) {
  const Entry* const asked = job.slurm.find({"mem", "mem_per_gpu", "mem_per_cpu"});
  if (!asked) return;
  std::optional<double> shares = 1;
  if (asked->name != "mem")
    shares = job.amount(asked->name == "mem_per_gpu" ? gpus_key : "cluster.cpu_cores");
  // "120G", "120GB" or "4000", in powers of 1024 and by default in MiB. Zero is all of the node's.
  const std::string word = asked->word();
  const std::size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  const auto size = shell::integer_of(word.substr(0, digits));
  const std::size_t unit = digits == word.size() ? 1 : std::string_view("kmgt").find(word[digits]);
  if (!shares || !(size > 0) || unit == std::string_view::npos) return;
  const double gibibytes =
      *shares * static_cast<double>(*size) * std::pow(1024.0, static_cast<double>(unit) - 2);
  if (gibibytes >= 1) job.state("cluster.ram", fmt::format("{:g}GiB", gibibytes), asked);
}

}  // namespace

std::vector<std::pair<std::string, int>> hosts_in(shell::View text, const Job& job) {
  std::vector<std::pair<std::string, int>> hosts;
  for (const shell::View line : shell::split(text, "\n")) {
    const std::vector<std::string> words =
        split(shell::string_of(line.first(shell::find(line, '#'))), " \t");
    if (words.empty()) continue;
    const bool has_slots = words.size() > 1 && words[1].starts_with("slots=");
    const auto slots = has_slots ? shell::integer_of(words[1].substr(6)) : std::nullopt;
    if (!slots || *slots < 1 || *slots > 1'000'000)
      job.sources.refuse(line.front().at, "this is not a line of a hostfile",
                         "write it as in \"node-1 slots=8\"");
    hosts.emplace_back(words[0], static_cast<int>(*slots));
  }
  return hosts;
}

void read_hostfile(Job& job, const shell::Sources::File& file) {
  job.hosts = hosts_in(file.letters, job);
  job.hostfile = {.name = "hostfile", .value = file.path, .form = Form::config, .at = file.first};
}

void read_cluster(Job& job) {
  const std::string launcher = job.told.launcher;
  const bool has_accelerate =
      launcher == "accelerate" || (launcher.empty() && !job.accelerate.entries.empty());
  job.is_distributed = true;
  if (launcher == "torchrun") {
    count_for_torchrun(job);
  } else if (launcher == "deepspeed" || (launcher.empty() && !job.hosts.empty())) {
    count_for_deepspeed(job);
  } else if (has_accelerate) {
    count_for_accelerate(job);
  } else if (launcher == "srun" || launcher == "mpirun") {
    count_tasks(job);
  } else if (launcher.empty() && (job.front_end == &llama_factory || job.front_end == &swift)) {
    count_from_variables(job);
  } else {
    job.is_distributed = launcher.empty();
    count_visible(job);
  }

  const auto impose = [&](std::string_view key, int count) {
    if (count == 0 ||
        (job.facts.contains(key) && (!job.given.beats_files || job.amount(key) == count)))
      return;
    std::erase_if(job.told.missing, [&](const MissingKey& each) { return each.key == key; });
    job.state(key, count);
  };
  impose(gpus_key, job.given.per_node);
  impose(nodes_key, job.given.nodes);
  if (job.script_file && !job.facts.contains(gpus_key) && !job.misses(gpus_key))
    job.note(nullptr,
             "The job takes every GPU that it sees. One is assumed unless --gpus says how many.");

  note_hidden_gpus(job);
  read_allotted_cores(job);
  read_allotted_memory(job);
}

}  // namespace stepsim::formats::jobs
