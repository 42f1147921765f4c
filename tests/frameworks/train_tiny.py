"""A user's training script: the Trainer on random tokens. It reports what the run really used."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
)


@dataclass
class ModelArguments:
    model_name_or_path: str
    max_length: int
    attn_implementation: str
    dtype: str = "float32"
    packing: bool = False


def main() -> None:
    parser = HfArgumentParser((ModelArguments, TrainingArguments))
    given, arguments = parser.parse_args_into_dataclasses()
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(
        AutoConfig.from_pretrained(given.model_name_or_path),
        dtype=given.dtype,
        attn_implementation=given.attn_implementation,
    )
    batches = []
    model.register_forward_pre_hook(
        lambda _, __, inputs: batches.append(list(inputs["input_ids"].shape)), with_kwargs=True
    )
    text = torch.randint(model.config.vocab_size, (given.max_length,))
    data = [{"input_ids": text, "labels": text}] * 256
    trainer = Trainer(model=model, args=arguments, train_dataset=data)
    trainer.train()

    report = {
        "wrapper": type(trainer.model_wrapped).__name__,
        "ranks": arguments.world_size,
        "batches": batches,
        "losses": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
        "weights": sum(weight.double().sum().item() for weight in model.parameters()),
    }
    Path(arguments.output_dir, f"rank{arguments.process_index}.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main()
