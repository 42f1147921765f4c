# "With two GPUs, each step takes longer than with one."
#
# Started with plain `python` and two visible GPUs, the Trainer falls into nn.DataParallel, which
# copies all weights to the second GPU in every pass. A step also holds twice the samples, so
# compare samples per second: with one GPU, and with both under torchrun.
#
#   scripts/stepsim simulate examples/chatglm-data-parallel.yaml --gpus 1 --strategy single
#   scripts/stepsim simulate examples/chatglm-data-parallel.yaml --strategy ddp

model: chatglm-6b

cluster:
  gpu: rtx-3090
  gpus_per_node: 2
  nvlink: none
  pcie: 4.0x16

training:
  framework: hf-trainer
  strategy: dp
  # P-Tuning v2: only a prefix is trained, over frozen 4-bit weights.
  peft:
    method: prefix
    length: 128
  quantization: int4
  precision: fp16
  attention: eager
  checkpointing: full
  micro_batch: 4
  grad_accum: 16
  seq_len: 1024
