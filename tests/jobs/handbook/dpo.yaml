model_name_or_path: mistralai/Mistral-7B-v0.1
dataset_mixer:
  example/preferences: 1.0
per_device_train_batch_size: 2  # pairs
gradient_accumulation_steps: 4
num_train_epochs: 1
