#!/bin/bash
NGPU=4 CONFIG_FILE=./job.toml ./run_train.sh \
  --parallelism.tensor_parallel_degree 2 \
  --compile.enable
