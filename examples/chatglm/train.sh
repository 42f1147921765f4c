#!/bin/bash
# "With two GPUs, each step takes longer than with one": 51.82 s, and now 124.55 s.
# Only CUDA_VISIBLE_DEVICES was changed.
#
#   scripts/stepsim explain examples/chatglm/train.sh --gpu rtx-3090 --observed 124.55s

PREFIX_TOKENS=128

CUDA_VISIBLE_DEVICES=0,1 python3 main.py \
    --model_name_or_path THUDM/chatglm-6b \
    --do_train \
    --train_file data/dialogues.json \
    --output_dir "runs/prefix-$PREFIX_TOKENS" \
    --pre_seq_len "$PREFIX_TOKENS" \
    --quantization_bit 4 \
    --fp16 \
    --gradient_checkpointing \
    --max_seq_length 1024 \
    --pad_to_max_length \
    --per_device_train_batch_size 4 \
    --gradient_accumulation_steps 16 \
    --max_steps 1000
