#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1
#SBATCH --gpus-per-node=4   # A100
#SBATCH -c 32

export LAUNCHER="accelerate launch --num_processes $((SLURM_NNODES * SLURM_GPUS_PER_NODE)) \
    --num_machines $SLURM_NNODES"
export CMD="train.py --model_name_or_path gpt2 --block_size 1024 --per_device_train_batch_size 4 --fp16"
srun --jobid $SLURM_JOB_ID bash -c '$LAUNCHER $CMD' 2>&1 | tee -a log.txt
