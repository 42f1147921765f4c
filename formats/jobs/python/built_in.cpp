#include <fmt/format.h>

#include <array>

#include "formats/jobs/python/recipe.hpp"

namespace stepsim::formats::jobs {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view family;
  std::string_view flavor;
  int batch;
  int steps;
  bool recomputes_all;
  std::string_view more;
  bool is_in_recipes = false;  ///< Whether 0.4 still has it.
};

// From torchtitan/models/*/config_registry.py in 0.3, and torchtitan_recipes/models/ in 0.4.
// clang-format off
constexpr auto built_ins = std::to_array<BuiltIn>({
  {"llama3_8b", "llama3", "8B", 1, 1000, false, "", true},
  {"llama3_70b", "llama3", "70B", 8, 1000, true, "parallelism.tensor_parallel_degree=8", true},
  {"qwen3_0_6b", "qwen3", "0.6B", 4, 10, false},
  {"qwen3_1_7b", "qwen3", "1.7B", 4, 100, false},
  {"qwen3_14b", "qwen3", "14B", 4, 3000, true, "", true},
  {"qwen3_30b_a3b", "qwen3", "30B-A3B", 2, 3000, true},
  {"qwen3_32b", "qwen3", "32B", 2, 3000, true},
  {"deepseek_v3_671b", "deepseek_v3", "671B", 4, 10000, false,
   "parallelism.expert_parallel_degree=2 parallelism.pipeline_parallel_schedule=Interleaved1F1B "
   "training.disable_cuda_graphs=true", true},
});
// clang-format on

}  // namespace

bool add_built_in_recipe(Job& job, std::string_view module, std::string_view name) {
  const bool is_current = module.starts_with("torchtitan_recipes");
  for (const BuiltIn& each : built_ins) {
    if (each.name != name || (is_current && !each.is_in_recipes)) continue;
    job.settings.add_defaults(
        fmt::format("model.name={} model.flavor={} training.steps={} loss=ChunkedLossWrapper {}",
                    each.family, each.flavor, each.steps, each.more));
    job.settings.add_defaults(
        is_current
            ? fmt::format("contexts_per_microbatch={} activation_remat={}ActivationRematConfig",
                          each.batch, each.recomputes_all ? "Full" : "Default")
            : fmt::format(
                  "training.local_batch_size={} training.seq_len={} "
                  "activation_checkpoint.mode={} activation_checkpoint.selective_ac_option=op",
                  each.batch, each.family == "llama3" ? 8192 : 4096,
                  each.recomputes_all ? "full" : "selective"));
    return true;
  }
  return false;
}

}  // namespace stepsim::formats::jobs
