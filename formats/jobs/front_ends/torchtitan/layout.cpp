#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/jobs/front_ends/torchtitan/torchtitan.hpp"
#include "formats/layouts/torchtitan.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto base_spellings = std::to_array<Spelling>({
    {"training.max_steps", "*", "training.steps=*"},
    {"training.offload.params", "cpu", "training.enable_cpu_offload=true"},
    {"training.offload.params", "none", "training.enable_cpu_offload=false"},
    {"training.precision", "pure-bf16", "training.dtype=bfloat16"},
    {"training.precision", "bf16",
     "training.dtype=float32 training.mixed_precision_param=bfloat16"},
    {"training.save.every_steps", "*", "checkpoint.interval=*"},
});

void read_flavor(Job& job) {
  const Entry* const family = job.known("model", job.settings.find("model.name"));
  const Entry* const name = job.known("model", job.settings.find("model.flavor"));
  if (!family || !name) return;
  if (const Flavor* flavor = flavor_in(job.settings))
    return job.state("model", flavor->scenario_model(), name);
  const std::string both = fmt::format("{}-{}", family->value, name->value);
  if (model_catalog().find(both)) return job.state("model", both, name);
  job.miss("model", fmt::format("stepsim does not know torchtitan's {}", quote(both)), name->at,
           true);
}

void read_titan_stages(Job& job) {
  const Sheet& settings = job.settings;
  const int stages = pipeline_parts(job.amount("training.pipeline_parallel").value_or(1));
  if (stages < 2) return;
  constexpr std::string_view key = "training.virtual_stages";
  const Entry* const schedule = job.known("training.pipeline_schedule",
                                          settings.find("parallelism.pipeline_parallel_schedule"));
  const std::string word = schedule ? schedule->word() : "1f1b";
  job.state("training.pipeline_schedule", word == "gpipe" ? "gpipe" : "1f1b", schedule);
  if (!is_one_of(word, {"1f1b", "gpipe", "interleaved1f1b"}))
    job.leave_out(schedule, "it is simulated as interleaved 1F1B, whose bubble and memory differ");

  const Entry* const parts =
      job.known(key, settings.find({"parallelism.pipeline_parallel_module_fqns_per_model_part",
                                    "parallelism.module_fqns_per_model_part"}));
  if (parts) {
    std::vector<int> chunks;
    for (const std::string& part : split(parts->value, "]")) {
      const std::vector<std::string> modules = split(part, "[\"', \n");
      if (modules.empty()) continue;
      chunks.push_back(static_cast<int>(std::ranges::count_if(
          modules, [](const std::string& module) { return module.starts_with("layers."); })));
    }
    return state_chunks(job, chunks, parts);
  }

  const Flavor* const flavor = flavor_in(settings);
  const Entry* const each = settings.find("parallelism.pipeline_parallel_layers_per_stage");
  const auto weight = [&](std::string_view name) {
    return pipeline_parts(
        job.number("training.first_stage_layers", settings.find(name)).value_or(1));
  };
  const int first = weight("parallelism.pipeline_parallel_first_stage_less_layers");
  const int last = weight("parallelism.pipeline_parallel_last_stage_less_layers");
  int chunks = is_one_of(word, {"1f1b", "gpipe"}) ? stages : 2 * stages;
  if (const auto layers = job.number(key, each); layers >= 1 && flavor) {
    chunks = static_cast<int>(std::ceil((flavor->layers() + first + last) / *layers));
  } else if (layers) {
    job.miss(key, "it follows from the layers of a model that stepsim does not know", each->at,
             true);
  }
  const Entry* const origin = each ? each : settings.find("parallelism.pipeline_parallel_degree");
  if (chunks > stages && chunks % stages == 0)
    job.state(key, chunks / stages, each ? each : schedule);
  if (flavor) state_chunks(job, torchtitan_chunks(flavor->layers(), chunks, first, last), origin);
}

/// A config without a script still fixes the number of GPUs, if it states every degree.
void count_from_degrees(Job& job, double gpus, const Entry* origin) {
  constexpr std::string_view per_node_key = "cluster.gpus_per_node";
  const auto per_node = job.amount(per_node_key);
  const auto nodes = job.amount("cluster.nodes");
  if (job.script_file || (per_node && nodes)) return;
  const double each = per_node.value_or(nodes ? gpus / *nodes : std::min(gpus, 8.0));
  if (each != std::floor(each) || std::fmod(gpus, each) != 0) return;
  if (!per_node) job.state(per_node_key, each, origin);
  if (!nodes) job.state("cluster.nodes", gpus / each, origin);
  if (!per_node && gpus > each && (!nodes || each != 8)) {
    job.note(origin,
             fmt::format("the degrees multiply to {} GPUs, which are taken to be {} a node; "
                         "give another number with --gpus.",
                         gpus, each));
  }
}

void read_titan_sharding(Job& job) {
  constexpr std::string_view key = "training.strategy";
  const Sheet& settings = job.settings;
  const Entry* const replicated = settings.find("parallelism.data_parallel_replicate_degree");
  const Entry* const sharded = settings.find("parallelism.data_parallel_shard_degree");
  const double copies = std::max(1.0, job.number(key, replicated).value_or(1));
  double shards = job.number(key, sharded).value_or(-1);
  const double context = job.amount("training.context_parallel").value_or(1);
  const double each_rank = context * job.amount("training.tensor_parallel").value_or(1) *
                           job.amount("training.pipeline_parallel").value_or(1);
  if (shards >= 1) count_from_degrees(job, copies * shards * each_rank, sharded);
  if (const auto ranks = job.ranks()) {
    if (shards >= 1 && copies * shards != *ranks) {
      job.will_not_start(
          sharded, fmt::format("the degrees multiply to {} GPUs, so torchtitan will refuse {}",
                               copies * shards * each_rank, *ranks * each_rank));
    } else if (std::fmod(*ranks, copies) != 0 && copies > 1) {
      job.will_not_start(replicated,
                         fmt::format("it does not divide the {} data-parallel ranks, so "
                                     "torchtitan will refuse it",
                                     *ranks));
    }
    if (shards != 1 || copies == 1) shards = std::max(1.0, std::floor(*ranks / copies));
    if (*ranks * each_rank == 1) return job.state(key, "single");
  }

  const Entry* const policy =
      job.known(key, settings.find("parallelism.fsdp_reshard_after_forward"));
  const Entry* const never = policy && policy->word() == "never" ? policy : nullptr;
  if (copies == 1) return job.state(key, never ? "fsdp-grad-op" : "fsdp", never ? never : sharded);
  if (shards < 1) {
    job.miss(key, "it follows from the number of GPUs", replicated->at, true);
    job.told.missing.back().flag = "--gpus N";
    return;
  }
  if (shards * context == 1) return job.state(key, "ddp", replicated);
  job.state(key, "hsdp", replicated);
  job.state("training.shard_group", shards * context, replicated);
  job.leave_out(never, "under hsdp the weights are simulated as gathered again for backward");
}

}  // namespace

const Flavor* flavor_in(const Sheet& settings) {
  return flavor_named(settings.word({"model.name"}), settings.word({"model.flavor"}));
}

void read_torchtitan_layout(Job& job) {
  const Sheet& settings = job.settings;
  job.state("training.framework", "torchtitan");
  read_flavor(job);
  for (const std::string_view kind : {"tensor", "pipeline", "context", "expert"}) {
    const std::string key = fmt::format("training.{}_parallel", kind);
    const Entry* const degree = settings.find(fmt::format("parallelism.{}_parallel_degree", kind));
    if (job.number(key, degree) > 1) job.copy_number(key, degree);
  }
  if (job.facts.contains("training.expert_parallel")) {
    job.copy_number("training.expert_tensor_parallel",
                    settings.find("parallelism.expert_tensor_parallel_degree"));
  }
  read_titan_stages(job);
  read_titan_sharding(job);

  if (const Entry* offload = settings.find("training.enable_cpu_offload");
      job.is_on("training.offload.params", offload) == true) {
    job.state("training.offload.params", "cpu", offload);
    job.state("training.offload.optimizer", "cpu", offload);
  }
  job.copy_number("training.max_steps", settings.find("training.steps"));
  if (const Entry* loss = job.known("training.fused_loss", settings.find("loss"));
      loss && holds(loss->word(), "chunked"))
    job.state("training.fused_loss", true, loss);
}

void state_torchtitan_batch(Job& job, double local, double micro_batch, const Entry* size,
                            double global, const Entry* total) {
  constexpr std::string_view key = "training.grad_accum";
  job.state("training.micro_batch", micro_batch, size);
  if (std::fmod(local, micro_batch) != 0)
    job.will_not_start(
        size, fmt::format("it does not divide the local batch of {}, so torchtitan will refuse it",
                          local));
  const double at_once = std::max(1.0, std::round(local / micro_batch));
  if (global <= 0) return job.state(key, at_once, size);
  Entry samples = *total;
  samples.value = fmt::format("{}", global);
  job.divide_batch(key, samples, micro_batch);
  if (const auto passes = job.amount(key)) {
    job.state(key, *passes, total);
    if (job.facts.contains("training.pipeline_parallel") && *passes > at_once)
      job.leave_out(total, "the pipeline empties several times a step, so its bubble is larger");
  }
}

void read_torchtitan_precision(Job& job, const Entry* fp8) {
  constexpr std::string_view key = "training.precision";
  const Entry* const weights = job.known(key, job.settings.find("training.dtype"));
  const Entry* const compute = job.known(key, job.settings.find("training.mixed_precision_param"));
  if (fp8) return job.state(key, "fp8", fp8);
  if (weights && weights->word() == "bfloat16") return job.state(key, "pure-bf16", weights);
  job.state(key, compute && compute->word() == "float32" ? "fp32" : "bf16", compute);
}

const FrontEnd torchtitan_base{
    .defaults =
        "parallelism.data_parallel_replicate_degree=1 parallelism.data_parallel_shard_degree=-1 "
        "parallelism.fsdp_reshard_after_forward=default parallelism.tensor_parallel_degree=1 "
        "parallelism.pipeline_parallel_degree=1 parallelism.context_parallel_degree=1 "
        "parallelism.expert_parallel_degree=1 parallelism.expert_tensor_parallel_degree=1 "
        "parallelism.pipeline_parallel_schedule=1F1B parallelism.enable_sequence_parallel=true "
        "parallelism.pipeline_parallel_first_stage_less_layers=1 "
        "parallelism.pipeline_parallel_last_stage_less_layers=1 training.steps=10000 "
        "training.dtype=float32 training.mixed_precision_param=bfloat16 checkpoint.interval=500",
    .spellings = base_spellings};

}  // namespace stepsim::formats::jobs
