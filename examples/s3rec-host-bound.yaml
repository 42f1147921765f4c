# "Two GPUs, and an epoch takes as long as with one."
#
# A small recommender whose loss builds its masks in Python lists, so the GPUs are idle nearly all
# the time. Two processes should still halve the step, unless they share one CPU core:
#
#   scripts/stepsim simulate examples/s3rec-host-bound.yaml --gpus 1 --strategy single --micro-batch 2048
#   scripts/stepsim simulate examples/s3rec-host-bound.yaml --set cluster.cpu_cores=1

# S3Rec has the shape of a two-layer BERT. This is a config.json, written inline.
model:
  model_type: bert
  architectures: [BertForSequenceClassification]
  hidden_size: 64
  num_hidden_layers: 2
  num_attention_heads: 2
  intermediate_size: 256
  max_position_embeddings: 50
  vocab_size: 20000

cluster:
  gpu: rtx-a6000
  gpus_per_node: 2
  nvlink: none
  cpu_cores: 8
  ram: 64GiB

training:
  framework: pytorch
  strategy: ddp
  micro_batch: 1024 # a batch of 2048, split between the GPUs
  seq_len: 50
  precision: fp32
  attention: eager

data:
  samples: 1122304
  workers: 0
  # Spent in the training process itself, where loader workers cannot help. It was worked back from
  # the observed step, so the one-GPU time is no prediction.
  host_per_sample: 11.2ms
