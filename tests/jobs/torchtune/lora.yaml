model:
  _component_: torchtune.models.llama3_1.lora_llama3_1_8b
  lora_attn_modules: ['q_proj', 'output_proj']
  lora_rank: 32
tokenizer:
  max_seq_len: 1024
dataset:
  packed: True
batch_size: 4
optimizer:
  _component_: torch.optim.AdamW
dtype: bf16
enable_activation_checkpointing: True
