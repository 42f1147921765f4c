"""The small models that record.py runs. A recipe's keys are those of oracle_test.cpp."""

TEXT = {"batch": 1, "seq_len": 24, "target_len": 8}
IMAGE = {"batch": 1, "image_size": 64}
SEEING = TEXT | {"image_pixels": 32 * 32, "train_vision": True}
ALL_LINEAR = {"lora_rank": 4, "lora_targets": ["all-linear"]}

ENCODER = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": 0,
}
LLAMA = ENCODER | {"num_key_value_heads": 2}
GPT2 = {"vocab_size": 96, "n_embd": 64, "n_layer": 2, "n_head": 4, "pad_token_id": 0}
BLOOM = {"vocab_size": 96, "hidden_size": 64, "n_layer": 2, "n_head": 4}
FALCON = {"vocab_size": 96, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
OPT = FALCON | {"ffn_dim": 160}
T5 = {"vocab_size": 96, "d_model": 64, "d_kv": 24, "d_ff": 160, "num_layers": 2, "num_heads": 4}
T5 |= {"decoder_start_token_id": 0}
EXPERTS = LLAMA | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 48}
DEEPSEEK = ENCODER | {
    "num_key_value_heads": 4,
    "n_routed_experts": 8,
    "n_group": 2,
    "topk_group": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 48,
    "first_k_dense_replace": 1,
    "kv_lora_rank": 16,
    "qk_nope_head_dim": 12,
    "qk_rope_head_dim": 8,
    "v_head_dim": 10,
}
VIT = {key: ENCODER[key] for key in ENCODER if key not in ("vocab_size", "pad_token_id")}
VIT |= {"image_size": 64, "patch_size": 8}
STAGES = {"hidden_sizes": [32, 64], "depths": [2, 2], "num_labels": 10}
RESNET = STAGES | {"embedding_size": 16}
CONVNEXT = STAGES | {"num_stages": 2}
QWEN_TEXT = LLAMA | {"rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}}
QWEN_TOWER = {"depth": 2, "num_heads": 2, "patch_size": 4}
QWEN2_VL = {
    "image_token_id": 90,
    "vision_config": QWEN_TOWER | {"embed_dim": 32, "hidden_size": 64},
}
WINDOWS = {"window_size": 16, "fullatt_block_indexes": [1], "out_hidden_size": 64}
QWEN25_TOWER = QWEN_TOWER | WINDOWS | {"hidden_size": 32, "intermediate_size": 72}
LLAVA = {
    "image_token_id": 90,
    "text_config": LLAMA | {"model_type": "llama"},
    "vision_config": VIT | {"model_type": "clip_vision_model", "image_size": 32},
}


def case(kind, model_class, config, recipe=TEXT, **changes):
    whole = {"model_type": kind, "architectures": [model_class]} | config | changes
    return {"config": whole, "recipe": recipe}


def lora(*targets):
    return {"lora_rank": 4, "lora_targets": list(targets)}


CLASSIFIERS = ["ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"]
ADAPTED = TEXT | ALL_LINEAR
SIZES = [
    *(
        case(kind, name + "ForCausalLM", LLAMA, ADAPTED)
        for kind, name in [
            ("llama", "Llama"),
            ("mistral", "Mistral"),
            ("qwen2", "Qwen2"),
            ("qwen3", "Qwen3"),
            ("gemma", "Gemma"),
            ("gemma2", "Gemma2"),
            ("gemma3_text", "Gemma3"),
            ("phi", "Phi"),
            ("phi3", "Phi3"),
            ("glm", "Glm"),
            ("glm4", "Glm4"),
        ]
    ),
    *(
        case(kind, name + head, config, num_labels=5 if "Class" in head else 2)
        for kind, name, config in [
            ("llama", "Llama", LLAMA),
            ("gpt2", "GPT2", GPT2),
            ("bert", "Bert", ENCODER),
            ("roberta", "Roberta", ENCODER),
            ("t5", "T5", T5),
        ]
        for head in CLASSIFIERS
    ),
    case("llama", "LlamaForCausalLM", LLAMA, attention_bias=True, mlp_bias=True, head_dim=24),
    case("llama", "LlamaForCausalLM", LLAMA, tie_word_embeddings=True),
    case("llama", "LlamaForCausalLM", LLAMA, TEXT | lora("embed_tokens", "lm_head", "mlp.up_proj")),
    case("llama", "LlamaForCausalLM", LLAMA, TEXT | {"prefix_length": 6}),
    case("phi", "PhiForCausalLM", LLAMA, qk_layernorm=True),
    case("mixtral", "MixtralForCausalLM", LLAMA, TEXT | lora("q_proj"), num_local_experts=4),
    case("qwen2_moe", "Qwen2MoeForCausalLM", EXPERTS, shared_expert_intermediate_size=80),
    case("qwen3_moe", "Qwen3MoeForCausalLM", EXPERTS, mlp_only_layers=[0]),
    case("qwen3_moe", "Qwen3MoeForCausalLM", EXPERTS, decoder_sparse_step=2, num_hidden_layers=5),
    case("deepseek_v3", "DeepseekV3ForCausalLM", DEEPSEEK, q_lora_rank=20, n_shared_experts=2),
    case("deepseek_v3", "DeepseekV3ForCausalLM", DEEPSEEK, q_lora_rank=None, attention_bias=True),
    case("gpt2", "GPT2LMHeadModel", GPT2, TEXT | lora("c_proj"), n_inner=100),
    case("gpt2", "GPT2LMHeadModel", GPT2, tie_word_embeddings=False),
    case("gpt_neox", "GPTNeoXForCausalLM", ENCODER, ADAPTED),
    case("gpt_neox", "GPTNeoXForCausalLM", ENCODER, attention_bias=False),
    case("opt", "OPTForCausalLM", OPT, ADAPTED, word_embed_proj_dim=32, do_layer_norm_before=False),
    case("opt", "OPTForCausalLM", OPT, enable_bias=False, layer_norm_elementwise_affine=False),
    case("bloom", "BloomForCausalLM", BLOOM, ADAPTED),
    case("falcon", "FalconForCausalLM", FALCON, ADAPTED),
    case("falcon", "FalconForCausalLM", FALCON, new_decoder_architecture=True, num_kv_heads=2),
    case(
        "falcon",
        "FalconForCausalLM",
        FALCON | {"new_decoder_architecture": True, "num_ln_in_parallel_attn": 1},
    ),
    case(
        "falcon",
        "FalconForCausalLM",
        FALCON | {"multi_query": False, "parallel_attn": False, "bias": True, "alibi": True},
    ),
    case("bert", "BertForMaskedLM", ENCODER, ADAPTED),
    case("bert", "BertForPreTraining", ENCODER, TEXT | lora("output.dense")),
    case("bert", "BertForNextSentencePrediction", ENCODER),
    case("bert", "BertLMHeadModel", ENCODER, is_decoder=True),
    case("roberta", "RobertaForMaskedLM", ENCODER),
    case("t5", "T5ForConditionalGeneration", T5, ADAPTED, num_decoder_layers=3),
    case(
        "t5",
        "T5ForConditionalGeneration",
        T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
    ),
    case("vit", "ViTForImageClassification", VIT, IMAGE | lora("q_proj"), qkv_bias=False),
    case("resnet", "ResNetForImageClassification", RESNET, IMAGE, layer_type="basic"),
    case("resnet", "ResNetForImageClassification", RESNET, IMAGE, downsample_in_bottleneck=True),
    case("resnet", "ResNetForImageClassification", RESNET, IMAGE, downsample_in_first_stage=True),
    case("convnext", "ConvNextForImageClassification", CONVNEXT, IMAGE),
    case("convnext", "ConvNextForImageClassification", CONVNEXT, IMAGE, layer_scale_init_value=0.0),
    case("qwen2_vl", "Qwen2VLForConditionalGeneration", QWEN2_VL | QWEN_TEXT, SEEING),
    case(
        "qwen2_5_vl",
        "Qwen2_5_VLForConditionalGeneration",
        {"image_token_id": 90, "text_config": QWEN_TEXT, "vision_config": QWEN25_TOWER},
        SEEING,
    ),
    case("llava", "LlavaForConditionalGeneration", LLAVA, SEEING),
]

PRECISIONS = {
    "fp32": {"weights": "fp32", "autocast": False},
    "amp": {"weights": "fp32", "autocast": True},
    "bf16": {"weights": "half", "autocast": False},
    "ac": {"weights": "half", "autocast": True},
}
LONG = {"batch": 4, "seq_len": 128, "target_len": 64}
IMAGES = {"batch": 8, "image_size": 64}
DEEPER = {"num_hidden_layers": 3}


def passes(model, deeper, *settings, **recipe):
    """A setting is an attention and a precision: "sdpa bf16"."""
    for attention, precision in map(str.split, settings):
        whole = model["recipe"] | PRECISIONS[precision] | {"attention": attention} | recipe
        yield model | {"recipe": whole, "deeper": deeper}


USUAL = ("sdpa bf16", "sdpa amp", "sdpa fp32", "eager bf16", "eager amp")
A_LLAMA = case("llama", "LlamaForCausalLM", LLAMA, LONG)
A_GPT2 = case("gpt2", "GPT2LMHeadModel", GPT2, LONG)
A_BERT = case("bert", "BertForMaskedLM", ENCODER, LONG)
PASSES = [
    *passes(A_LLAMA, DEEPER, *USUAL),
    *passes(A_LLAMA, DEEPER, "sdpa ac", **lora("q_proj", "v_proj")),
    *passes(A_LLAMA, DEEPER, "sdpa ac", "sdpa amp", "sdpa bf16", **ALL_LINEAR),
    *passes(A_LLAMA, DEEPER, "sdpa bf16", checkpointing="whole"),
    *passes(A_LLAMA, DEEPER, "sdpa bf16", checkpointing="until_saved"),
    *passes(A_LLAMA, DEEPER, "sdpa bf16", checkpointing="whole", **ALL_LINEAR),
    *passes(case("llama", "LlamaForCausalLM", LLAMA, LONG, vocab_size=4096), DEEPER, "sdpa bf16"),
    *passes(A_GPT2, {"n_layer": 3}, *USUAL),
    *passes(A_GPT2, {"n_layer": 3}, "sdpa bf16", **lora("c_attn")),
    *passes(A_BERT, DEEPER, *USUAL),
    *passes(A_BERT, DEEPER, "sdpa bf16", **lora("query", "value")),
    *passes(case("qwen2", "Qwen2ForCausalLM", LLAMA, LONG), DEEPER, "sdpa bf16"),
    *passes(case("qwen3", "Qwen3ForCausalLM", LLAMA, LONG, head_dim=16), DEEPER, "sdpa bf16"),
    *passes(case("gemma2", "Gemma2ForCausalLM", LLAMA, LONG, head_dim=16), DEEPER, "eager bf16"),
    *passes(case("phi", "PhiForCausalLM", ENCODER, LONG), DEEPER, "sdpa bf16"),
    *passes(case("gpt_neox", "GPTNeoXForCausalLM", ENCODER, LONG), DEEPER, "sdpa bf16"),
    *passes(case("opt", "OPTForCausalLM", OPT, LONG), DEEPER, "sdpa bf16"),
    *passes(case("bloom", "BloomForCausalLM", BLOOM, LONG), {"n_layer": 3}, "eager bf16"),
    *passes(case("mixtral", "MixtralForCausalLM", LLAMA, LONG), DEEPER, "sdpa bf16"),
    *passes(
        case("t5", "T5ForConditionalGeneration", T5, LONG, num_decoder_layers=2),
        {"num_layers": 3},
        "eager fp32",
        "eager amp",
    ),
    *passes(
        case("vit", "ViTForImageClassification", VIT, IMAGES), DEEPER, "sdpa amp", "eager fp32"
    ),
    *passes(
        case("resnet", "ResNetForImageClassification", RESNET, IMAGES),
        {"depths": [2, 3]},
        "eager fp32",
        "eager amp",
    ),
    *passes(
        case("convnext", "ConvNextForImageClassification", CONVNEXT, IMAGES),
        {"depths": [2, 3]},
        "eager fp32",
    ),
]
