#!/bin/bash
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
export CUDA_DEVICE_MAX_CONNECTIONS=1
TP=8
PP=2

MODEL="--num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --num-attention-heads 32 \
  --group-query-attention --num-query-groups 8 --swiglu --untie-embeddings-and-output-weights \
  --attention-dropout 0 --vocab-size 128256 --max-position-embeddings 8192"

srun torchrun --nnodes "$SLURM_NNODES" --nproc_per_node 8 pretrain_gpt.py $MODEL \
  --tensor-model-parallel-size $TP \
  --pipeline-model-parallel-size $PP \
  --num-layers-per-virtual-pipeline-stage 4 \
  --sequence-parallel \
  --use-distributed-optimizer \
  --recompute-activations \
  --seq-length 8192 \
  --micro-batch-size 1 \
  --global-batch-size 128 \
  --bf16
