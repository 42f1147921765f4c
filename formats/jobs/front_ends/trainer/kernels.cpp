#include "formats/jobs/front_ends/trainer/trainer.hpp"

namespace stepsim::formats::jobs {
namespace {

void read_attention(Job& job) {
  constexpr std::string_view key = "training.attention";
  const Sheet& settings = job.settings;
  const Entry* const kernel = job.known(
      key, settings.find({"attn_implementation", "attn_impl", "flash_attn", "flash_attention",
                          "use_flash_attn", "use_flash_attention", "use_flash_attention_2"}));
  const std::string word = kernel ? kernel->word() : "";
  if (is_one_of(word, {"eager", "disabled"})) return job.state(key, "eager", kernel);
  if (word == "sdpa") return job.state(key, "sdpa", kernel);
  if (holds(word, "flash") || word.starts_with("fa") ? word != "false"
                                                     : is_one_of(word, {"true", "1", "yes"}))
    return job.state(key, holds(word, "3") || holds(word, "4") ? "flash3" : "flash2", kernel);
  if (const Entry* eager = settings.first_on({"eager_attention"}))
    return job.state(key, "eager", eager);
  if (const Entry* fused = settings.first_on({"sdp_attention", "xformers_attention"}))
    return job.state(key, "sdpa", fused);
  job.leave_out(
      kernel && kernel->is_on() && word != "auto" ? kernel : settings.first_on({"flex_attention"}),
      "it is simulated as sdpa");
}

}  // namespace

void read_kernels(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const disabled = settings.first_on({"disable_gradient_checkpointing"});
  const Entry* const recompute =
      settings.find({"gradient_checkpointing", "activation_checkpointing",
                     "use_gradient_checkpointing", "grad_checkpointing", "checkpoint_activations"});
  if (const auto on = job.is_on("training.checkpointing", disabled ? disabled : recompute))
    job.state("training.checkpointing", *on && !disabled ? "full" : "none",
              disabled ? disabled : recompute);
  const Entry* const offload = recompute && holds(recompute->word(), "offload")
                                   ? recompute
                                   : settings.first_on({"activation_offloading"});
  if (offload) job.state("training.offload.activations", "cpu", offload);

  const Entry* compile =
      settings.find({"torch_compile", "compile", "torch_compile_backend", "torch_compile_mode"});
  if (!compile)
    compile = job.accelerate.first_on({"dynamo_backend", "dynamo_config.dynamo_backend"});
  job.copy_switch("training.compile", compile);
  const Entry* const liger =
      settings.first_on({"use_liger_kernel", "enable_liger_kernel", "use_liger"});
  job.copy_switch("training.fused_loss",
                  liger ? liger
                        : settings.first_on({"liger_fused_linear_cross_entropy",
                                             "cut_cross_entropy", "chunked_cross_entropy"}));
  job.copy_switch("training.fused_norm",
                  liger ? liger : settings.first_on({"liger_rms_norm", "flash_attn_rms_norm"}));
  job.copy_switch("training.channels_last", settings.first_on({"channels_last"}));
  job.copy_switch("training.sync_batch_norm", settings.first_on({"sync_bn", "sync_batchnorm"}));
  read_attention(job);
  read_optimizer(job, settings.find({"optim", "optimizer", "opt"}));
}

}  // namespace stepsim::formats::jobs
