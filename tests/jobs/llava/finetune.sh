#!/bin/bash
source "$(dirname "${BASH_SOURCE[0]}")/common.env"
cat > zero.json <<EOT
{
  "train_micro_batch_size_per_gpu": $MICRO,
  "train_batch_size": $((MICRO * 2 * 3)),
  "fp16": {"enabled": true},
  "zero_optimization": {"stage": 3, "offload_param": {"device": "cpu"}, "offload_optimizer": {"device": "cpu"}}
}
EOT
deepspeed --include localhost:1,2,5 llava/train/train_mem.py --lora_enable True --lora_r 128 --deepspeed zero.json --model_name_or_path $MODELS/vicuna-7b-v1.5 --per_device_train_batch_size $MICRO --gradient_accumulation_steps 2 --fp16 --model_max_length 2048 --use_dora
