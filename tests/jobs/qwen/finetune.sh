#!/bin/bash
DIR=`pwd`
GPUS_PER_NODE=$(python -c 'import torch; print(torch.cuda.device_count())')
MODEL="Qwen/Qwen2.5-7B"
USE_LORA=True

function usage() {
    echo 'Usage: bash finetune.sh [-m MODEL]'
}

while [[ "$1" != "" ]]; do
    case $1 in
        -m | --model ) shift; MODEL=$1 ;;
        * ) usage; exit 1 ;;
    esac
    shift
done

DISTRIBUTED_ARGS="
    --nproc_per_node $GPUS_PER_NODE \
    --nnodes ${NNODES:-1}
"
ARGS="--model_name_or_path $MODEL --per_device_train_batch_size 2 --bf16"
if [ -d output/checkpoint-100 ]; then
    ARGS="$ARGS --resume_from_checkpoint output/checkpoint-100"
fi

torchrun $DISTRIBUTED_ARGS finetune.py $ARGS \
    --gradient_accumulation_steps 8 \
    --model_max_length 512 \
    --lazy_preprocess True \
    --use_lora ${USE_LORA} \
    --gradient_checkpointing \
    --deepspeed $DIR/finetune/ds.json
