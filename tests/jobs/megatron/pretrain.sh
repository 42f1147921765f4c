#!/bin/bash
SIZE=${SIZE:-tiny}
case $SIZE in
  tiny) LAYERS=8; WIDTH=1024 ;;
  *) LAYERS=32; WIDTH=4096 ;;
esac
MODEL_ARGS=(
    --num-layers $LAYERS
    --hidden-size $WIDTH
    --num-attention-heads $((WIDTH / 64))
    --seq-length 2048
)
TRAINING_ARGS=(
    --micro-batch-size 2
    --global-batch-size 64  # samples
    --tensor-model-parallel-size 2
    --recompute-granularity full --recompute-method block --recompute-num-layers 2
    --fp16
)
torchrun --nproc_per_node 8 pretrain_gpt.py ${MODEL_ARGS[@]} ${TRAINING_ARGS[@]}
