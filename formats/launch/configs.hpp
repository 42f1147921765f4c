#pragma once

#include <string>
#include <vector>

#include "core/plan.hpp"
#include "formats/node.hpp"

// A plan in each framework's own words. The scenarios are complete, as a Result has them.

namespace stepsim::formats {

[[nodiscard]] bool uses_deepspeed(const Training& training);
[[nodiscard]] bool uses_fsdp(const Training& training);

/// "bf16", "fp16", "fp8" or "no", as Accelerate spells it.
[[nodiscard]] std::string mixed_precision_of(const Training& training);

[[nodiscard]] Node deepspeed_config(const Result& result);

/// For the Trainer's --fsdp_config.
[[nodiscard]] Node fsdp_config(const Training& training);

/// `folder` has the other files.
[[nodiscard]] Node accelerate_config(const Plan& plan, const std::string& folder);

/// Members of transformers.TrainingArguments.
[[nodiscard]] Node::Map trainer_arguments(const Scenario& scenario, const std::string& folder);

/// The model, its adapters and the cut-off, which TrainingArguments lacks, as TRL names them.
[[nodiscard]] Node::Map model_arguments(const Scenario& scenario, const std::string& model);

[[nodiscard]] Node::Map llama_factory_keys(const Scenario& scenario, const std::string& model,
                                           const std::string& folder);

/// "0,1,4,5"
[[nodiscard]] std::string devices_text(const Plan& plan);

inline constexpr const char* deepspeed_file = "ds_config.json";
inline constexpr const char* fsdp_file = "fsdp_config.json";
inline constexpr const char* accelerate_file = "accelerate.yaml";

}  // namespace stepsim::formats
