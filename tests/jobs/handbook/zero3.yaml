compute_environment: LOCAL_MACHINE
deepspeed_config:
  offload_optimizer_device: none
  zero_stage: 3
distributed_type: DEEPSPEED
mixed_precision: bf16
num_machines: 1
num_processes: 8
