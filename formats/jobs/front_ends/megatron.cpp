#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto megatron_spellings = std::to_array<Spelling>({
    {"training.micro_batch", "*", "micro_batch_size=*"},
    {"training.seq_len", "*", "seq_length=*"},
    {"training.strategy", "zero1", "use_distributed_optimizer=true"},
    {"training.strategy", "ddp", "overlap_param_gather?= use_distributed_optimizer?="},
    {"training.precision", "bf16", "fp16?= bf16=true"},
    {"training.precision", "fp16", "bf16?= fp16=true"},
    {"training.checkpointing", "none",
     "recompute_activations?= recompute_granularity?= recompute_method?= recompute_num_layers?="},
    {"training.checkpointing", "selective",
     "recompute_granularity?= recompute_method?= recompute_num_layers?= "
     "recompute_activations=true"},
    {"training.checkpointing", "full",
     "recompute_activations?= recompute_granularity=full recompute_method=uniform "
     "recompute_num_layers=1"},
    {"training.attention", "flash2", "attention_backend=flash"},
    {"training.overlap_comm", "true", "overlap_grad_reduce=true"},
    {"training.overlap_comm", "false", "overlap_param_gather?= overlap_grad_reduce?="},
    {"training.reduce_dtype", "bf16", "grad_reduce_in_bf16=true"},
    {"training.sequence_parallel", "*", "sequence_parallel=*"},
    {"training.tensor_parallel", "*", "tensor_model_parallel_size=*"},
    {"training.pipeline_parallel", "*", "pipeline_model_parallel_size=*"},
    {"training.context_parallel", "*", "context_parallel_size=*"},
    {"training.expert_parallel", "*", "expert_model_parallel_size=*"},
    {"training.max_steps", "*", "train_iters=*"},
    {"training.save.every_steps", "*", "save_interval=*"},
    {"data.workers", "*", "num_workers=*"},
});

bool is_megatron(const Sheet& settings, std::string_view) {
  return settings.written({"tensor_model_parallel_size", "pipeline_model_parallel_size"}) ||
         (settings.written({"num_layers", "encoder_num_layers"}) &&
          settings.written({"num_attention_heads"}) && settings.written({"micro_batch_size"}));
}

double vocabulary(Job& job, double usual) {
  const Sheet& settings = job.settings;
  if (const auto size = job.number("model", settings.find({"padded_vocab_size", "vocab_size"})))
    return *size;
  const std::string tokenizer = settings.word({"tokenizer_type"});
  if (holds(tokenizer, "llama3")) return 128256;
  if (!holds(tokenizer, "gpt2") && !holds(tokenizer, "llama2") && !holds(tokenizer, "bert"))
    job.note(nullptr, fmt::format("The vocabulary is the tokenizer's, and is taken to be {}; give "
                                  "another with --set model.vocab_size=N.",
                                  usual));
  return holds(tokenizer, "gpt2") ? 50257 : holds(tokenizer, "llama2") ? 32000 : usual;
}

/// The Transformers config of the same shape.
void read_megatron_model(Job& job) {
  const Sheet& settings = job.settings;
  const auto size = [&](Names names) { return job.number("model", settings.find(names)); };
  const auto layers = size({"num_layers", "encoder_num_layers"});
  const auto width = size({"hidden_size"});
  const auto heads = size({"num_attention_heads"});
  if (!layers || !width || !heads) return;
  const bool is_gated = settings.first_on({"swiglu"});
  const double inner = size({"moe_ffn_hidden_size", "ffn_hidden_size"})
                           .value_or(is_gated ? 64 * std::floor(*width * 8 / 3 / 64) : 4 * *width);
  const double positions = size({"max_position_embeddings", "seq_length"}).value_or(2048);
  const auto experts = size({"num_experts"});
  const bool is_grouped = settings.first_on({"group_query_attention"});

  Node::Map config;
  if (holds(job.program, "t5")) {
    config = {{"model_type", "t5"},
              {"vocab_size", vocabulary(job, 32128)},
              {"d_model", *width},
              {"d_ff", inner},
              {"num_layers", *layers},
              {"num_decoder_layers", size({"decoder_num_layers"}).value_or(*layers)},
              {"num_heads", *heads},
              {"d_kv", size({"kv_channels"}).value_or(*width / std::max(*heads, 1.0))}};
  } else if (!is_gated && !(experts > 1) && !holds(job.program, "bert")) {
    config = {{"model_type", "gpt2"},    {"vocab_size", vocabulary(job, 50257)},
              {"n_embd", *width},        {"n_inner", inner},
              {"n_layer", *layers},      {"n_head", *heads},
              {"n_positions", positions}};
    if (is_grouped)
      job.leave_out(settings.find("group_query_attention"),
                    "the model is simulated as GPT-2, with a key for every head");
  } else {
    const bool is_bert = holds(job.program, "bert");
    config = {{"model_type", is_bert       ? "bert"
                             : experts > 1 ? "mixtral"
                                           : "llama"},
              {"vocab_size", vocabulary(job, is_bert ? 30522 : 32000)},
              {"hidden_size", *width},
              {"intermediate_size", inner},
              {"num_hidden_layers", *layers},
              {"num_attention_heads", *heads},
              {"max_position_embeddings", positions}};
    if (!is_bert)
      config.emplace_back("num_key_value_heads",
                          is_grouped ? size({"num_query_groups"}).value_or(1) : *heads);
    if (const auto head = size({"kv_channels"})) config.emplace_back("head_dim", *head);
    if (experts > 1) {
      config.emplace_back("num_local_experts", *experts);
      config.emplace_back("num_experts_per_tok", size({"moe_router_topk"}).value_or(2));
    }
  }
  config.emplace_back("tie_word_embeddings",
                      !settings.first_on({"untie_embeddings_and_output_weights"}));
  job.state("model", std::move(config), settings.find({"num_layers", "encoder_num_layers"}));
}

void read_parallelism(Job& job) {
  const Sheet& settings = job.settings;
  job.copy_number("training.tensor_parallel",
                  settings.find({"tensor_model_parallel_size", "model_parallel_size"}));
  job.copy_number("training.pipeline_parallel", settings.find("pipeline_model_parallel_size"));
  job.copy_number("training.context_parallel", settings.find("context_parallel_size"));
  job.copy_number("training.expert_parallel", settings.find("expert_model_parallel_size"));
  job.copy_number("training.expert_tensor_parallel", settings.find("expert_tensor_parallel_size"));
  job.copy_number("training.first_stage_layers",
                  settings.find("decoder_first_pipeline_num_layers"));
  job.copy_number("training.last_stage_layers", settings.find("decoder_last_pipeline_num_layers"));
  job.copy_number("training.virtual_stages",
                  settings.find({"num_virtual_stages_per_pipeline_rank",
                                 "virtual_pipeline_model_parallel_size"}));
  job.copy_switch("training.sequence_parallel", settings.find("sequence_parallel"));
  job.copy_switch("training.overlap_tensor_comm", settings.first_on({"tp_comm_overlap"}));
  job.copy_switch("training.overlap_comm", settings.find("overlap_grad_reduce"));
  if (settings.word({"cp_comm_type"}) == "a2a")
    job.state("training.context_method", "ulysses", settings.find("cp_comm_type"));
  if (const Entry* narrow = settings.first_on({"grad_reduce_in_bf16"}))
    job.state("training.reduce_dtype", "bf16", narrow);
  if (settings.first_on({"overlap_grad_reduce"}) &&
      settings.first_on({"use_distributed_optimizer"}) &&
      !settings.first_on({"overlap_param_gather"}))
    job.leave_out(
        settings.find("overlap_grad_reduce"),
        "without --overlap-param-gather the weights' gather is exposed, which is a little slower");

  const Entry* const layers = settings.find("num_layers");
  const double per_stage = (layers ? layers->number().value_or(0) : 0) /
                           job.amount("training.pipeline_parallel").value_or(1);
  const Entry* const chunk = settings.find("num_layers_per_virtual_pipeline_stage");
  if (const auto each = job.number("training.virtual_stages", chunk); each >= 1 && per_stage > 0)
    job.state("training.virtual_stages", per_stage / *each, chunk);

  constexpr std::string_view key = "training.checkpointing";
  const Entry* const selective = settings.first_on({"recompute_activations"});
  const Entry* const extent =
      job.known(key, settings.find({"recompute_granularity", "checkpoint_activations"}));
  const Entry* const some = settings.word({"recompute_method"}) == "block"
                                ? settings.find("recompute_num_layers")
                                : nullptr;
  if (selective || (extent && extent->word() == "selective")) {
    job.state(key, "selective", selective ? selective : extent);
  } else if (const auto count = job.number(key, some); extent && count >= 0) {
    const double recomputed = *count * job.amount("training.virtual_stages").value_or(1);
    job.state(key, recomputed < per_stage ? Node(recomputed / per_stage) : Node("full"), some);
  } else {
    job.state(key, extent && extent->is_on() ? "full" : "none", extent);
  }
}

void read_megatron(Job& job) {
  const Sheet& settings = job.settings;
  job.state("training.framework", "megatron");
  read_megatron_model(job);
  if (const Entry* named = settings.find("model");
      named && !job.facts.contains("model") && job.known("model", named))
    job.state("model", named->value, named);
  read_parallelism(job);
  job.copy_number("training.seq_len", settings.find({"seq_length", "encoder_seq_length"}));
  job.copy_number("training.target_len", settings.find("decoder_seq_length"));
  job.copy_number("training.micro_batch", settings.find("micro_batch_size"));
  if (const Entry* global = settings.find("global_batch_size")) {
    job.divide_batch("training.grad_accum", *global,
                     job.amount("training.micro_batch").value_or(0));
    if (job.misses("training.micro_batch"))
      job.miss("training.grad_accum", "it follows from the micro-batch", global->at, true);
  } else {
    job.state("training.grad_accum", 1);
  }

  const Entry* const sharded =
      settings.first_on({"use_torch_fsdp2", "use_megatron_fsdp", "use_custom_fsdp"});
  const Entry* const distributed = settings.first_on({"use_distributed_optimizer"});
  if (!read_deepspeed(job))
    job.state("training.strategy",
              sharded       ? "fsdp"
              : distributed ? "zero1"
                            : "ddp",
              sharded ? sharded : distributed);
  if (const Entry* offload = settings.first_on({"optimizer_cpu_offload", "cpu_optimizer"}))
    job.state("training.offload.optimizer", "cpu", offload);
  const Entry* const type = settings.first_on({"fp8_format", "bf16", "fp16"});
  job.state("training.precision",
            !type                        ? "fp32"
            : type->name == "fp8_format" ? "fp8"
                                         : type->name,
            type);
  read_deepspeed_bucket(job);

  const Entry* const backend =
      settings.first_on({"attention_backend", "use_flash_attn", "use_flash_attn_v2"});
  const std::string kernel = backend ? backend->word() : "auto";
  if (kernel != "auto")
    job.state("training.attention",
              kernel == "fused"                         ? "cudnn"
              : is_one_of(kernel, {"unfused", "local"}) ? "eager"
                                                        : "flash2",
              backend);
  const Entry* const optimizer = settings.find("optimizer");
  read_optimizer(job, optimizer);
  if (job.text("training.optimizer") == "adamw")
    job.state("training.optimizer", "adamw-fused", optimizer);

  job.copy_number("training.max_steps", settings.find("train_iters"));
  job.copy_number("data.samples", settings.find("train_samples"));
  job.copy_number("data.workers", settings.find("num_workers"));
  if (settings.find("save"))
    job.copy_number("training.save.every_steps", settings.find("save_interval"));
  const Entry* const rounds = settings.written({"eval_iters"});
  const Entry* const global = settings.find("global_batch_size");
  if (rounds && rounds->number() > 0 && global && global->number() > 0) {
    job.state("training.evaluation.samples", *rounds->number() * *global->number(), rounds);
    job.copy_number("training.evaluation.every_steps", settings.find("eval_interval"));
  }
}

}  // namespace

const FrontEnd megatron{.name = "megatron",
                        .defaults =
                            "optimizer=adam num_workers=2 sequence_parallel=false "
                            "overlap_grad_reduce=false eval_interval=1000",
                        .recognises = is_megatron,
                        .read = read_megatron,
                        .spellings = megatron_spellings};

}  // namespace stepsim::formats::jobs
