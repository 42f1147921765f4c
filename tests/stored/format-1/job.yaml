model: llama-2-7b
cluster:
  gpu: rtx-3090
  gpus_per_node: 2
  nodes: 2
  nvlink: none
  pcie: [4.0x16, 4.0x4]
  p2p: false
  cpu_cores: 16
  ram: 128GiB
  nvme_speed: 3GB/s
  power_limit: 300W
  network: {kind: ethernet, speed: 1Gbit/s, latency: 50us}
training:
  framework: hf-trainer
  strategy: zero3
  offload: {optimizer: cpu}
  micro_batch: 2
  grad_accum: 4
  seq_len: 1024
  precision: bf16
  attention: flash2
  checkpointing: full
  peft: {method: lora, rank: 16, targets: [q_proj, v_proj]}
  evaluation: {samples: 500, every_steps: 100}
  save: {per_epoch: 1}
data:
  samples: 10000
  epochs: 2
  workers: 2
  padding: longest
  lengths: {mean: 300, max: 1024}
  preprocess: {per_sample: 2ms, processes: 4}
