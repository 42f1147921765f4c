### 模型
model_name_or_path: Qwen/Qwen2.5-7B-Instruct

### method
stage: sft
finetuning_type: lora
use_unsloth: true

### dataset
template: qwen
cutoff_len: 1024  # 截断长度
overwrite_cache: true
preprocessing_num_workers: 16

### train
per_device_train_batch_size: 1
gradient_accumulation_steps: 8
bf16: true
val_size: 0.1
eval_strategy: steps
eval_steps: 200
