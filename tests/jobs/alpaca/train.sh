#!/bin/bash
# Full fine-tuning, with the flags of the Trainer.
export NCCL_P2P_DISABLE=1   # 4090 没有 P2P
GPUS=${GPUS:-4}
BATCH=4
TOTAL=128

torchrun --nproc_per_node=$GPUS --master_port=29501 train.py \
    --model_name_or_path meta-llama/Llama-2-7b-hf \
    --data_path ./alpaca_data.json \
    --bf16 True \
    --output_dir "out/b$BATCH" \
    --per_device_train_batch_size $BATCH \
    --per_device_eval_batch_size $BATCH \
    --gradient_accumulation_steps $((TOTAL / BATCH / GPUS)) \
    --model_max_length 512 \
    --save_strategy "steps" \
    --save_steps 2000 \
    --fsdp "full_shard auto_wrap" \
    --tf32 True
