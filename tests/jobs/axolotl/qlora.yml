base_model: meta-llama/Llama-3.1-8B
load_in_4bit: true
adapter: qlora
lora_r: 16
lora_target_modules:
  - q_proj
  - v_proj
datasets:
  - path: example/chats
    type: chat_template
sequence_len: 2048
sample_packing: true
micro_batch_size: 2
gradient_accumulation_steps: 4
flash_attention: true
gradient_checkpointing: true
deepspeed:
