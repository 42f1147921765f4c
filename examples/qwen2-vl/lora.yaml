# "With two GPUs, 'Running tokenizer on dataset' is five times slower than with one."
# A config of LLaMA-Factory.
model_name_or_path: Qwen/Qwen2-VL-2B-Instruct
stage: sft
do_train: true
finetuning_type: lora
lora_rank: 8
lora_target: all
flash_attn: fa2
bf16: true

dataset: captions
template: qwen2_vl
cutoff_len: 4096
overwrite_cache: true
preprocessing_num_workers: 30
dataloader_num_workers: 4

per_device_train_batch_size: 4
gradient_accumulation_steps: 1
num_train_epochs: 6
output_dir: runs/captions
