#!/bin/bash
# "I added a second machine, and one hour became twelve." The link is said to be "100MB".
#
#   scripts/stepsim explain examples/llama-13b/train.sh --gpu rtx-3090 --network-speed 100MB/s

deepspeed --hostfile hostfile finetune.py \
    --model_name_or_path huggyllama/llama-13b \
    --deepspeed zero3-offload.json \
    --fp16 \
    --gradient_checkpointing \
    --attn_implementation eager \
    --max_seq_length 1024 \
    --pad_to_max_length \
    --per_device_train_batch_size 16 \
    --gradient_accumulation_steps 3 \
    --num_train_epochs 1 \
    --output_dir runs/llama-13b
