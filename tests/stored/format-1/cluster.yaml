model: mixtral-8x7b
cluster:
  gpu: h100-sxm
  gpus_per_node: 8
  nodes: 8
  network: {kind: infiniband, speed: 400Gbit/s, nics_per_node: 8, oversubscription: 2}
training:
  framework: megatron
  strategy: zero1
  seq_len: 8192
  grad_accum: 16
  precision: fp8
  checkpointing: selective
  tensor_parallel: 2
  pipeline_parallel: 4
  virtual_stages: 2
  context_parallel: 2
  expert_parallel: 4
  sequence_parallel: true
