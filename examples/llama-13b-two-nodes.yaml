# "I added a second machine, and one hour became twelve."
#
# ZeRO-3 gathers every weight again in every pass, and here it does so over gigabit Ethernet.
# Compare with the first machine alone, and with a network on which the second one pays:
#
#   scripts/stepsim simulate examples/llama-13b-two-nodes.yaml --nodes 1
#   scripts/stepsim simulate examples/llama-13b-two-nodes.yaml --set cluster.network.speed=100Gbit/s

model: llama-2-13b

cluster:
  gpu: rtx-3090
  gpus_per_node: 8
  nodes: 2
  nvlink: none
  pcie: 4.0x16
  sockets: 2
  ram: 500GB
  network:
    kind: ethernet
    speed: 100MB/s # bytes: gigabit Ethernet

training:
  framework: hf-trainer
  strategy: zero3
  offload:
    optimizer: cpu
    params: cpu
  # With both at 0, DeepSpeed keeps nothing: forward, recomputation and backward each gather.
  max_reuse_distance: 0
  max_live_parameters: 0
  micro_batch: 16
  grad_accum: 3
  seq_len: 1024
  precision: fp16
  attention: eager
  checkpointing: full

data:
  samples: 11520
