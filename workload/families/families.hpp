#pragma once

#include "workload/config.hpp"
#include "workload/tape/tape.hpp"

/// One function a model type. It reads the config, with that type's defaults, and runs the
/// model's forward on the tape. model.cpp has the table of types.
namespace stepsim::workload {

void trace_bert(Tape& tape, const Config& config);
void trace_bloom(Tape& tape, const Config& config);
void trace_chatglm(Tape& tape, const Config& config);
void trace_convnext(Tape& tape, const Config& config);
void trace_deepseek_v3(Tape& tape, const Config& config);
void trace_falcon(Tape& tape, const Config& config);
void trace_gpt2(Tape& tape, const Config& config);
void trace_gpt_neox(Tape& tape, const Config& config);
void trace_llava(Tape& tape, const Config& config);
void trace_opt(Tape& tape, const Config& config);
void trace_phi(Tape& tape, const Config& config);
void trace_qwen2_5_vl(Tape& tape, const Config& config);
void trace_qwen2_vl(Tape& tape, const Config& config);
void trace_resnet(Tape& tape, const Config& config);
void trace_roberta(Tape& tape, const Config& config);
void trace_t5(Tape& tape, const Config& config);
void trace_vit(Tape& tape, const Config& config);

/// ChatGLM-6B, which shares its model type with the later ChatGLMs but little else.
[[nodiscard]] bool is_first_chatglm(const Config& config);

/// The side of the square to which LLaVA scales its images.
[[nodiscard]] double llava_image_side(const Config& config);

}  // namespace stepsim::workload
