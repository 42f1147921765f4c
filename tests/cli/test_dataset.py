"""--dataset. Lengths are checked against real tokenizers, and samples against the whole file."""

import json
import random
import re
import statistics
from pathlib import Path

import pytest
from pytest import approx

RECORDED = json.loads((Path(__file__).parents[1] / "oracle/tokens.json").read_text("utf-8"))
ENGLISH = RECORDED[0]["text"]
TOKENS = RECORDED[0]["tokens"]["llama-3"]
JOB = ("simulate", "--model", "llama-3-8b", "--gpu", "h100-sxm", "--lora", 8)


@pytest.fixture
def read(stepsim, tmp_path):
    def figures(text, *flags):
        """The samples, and their mean and greatest tokens."""
        (tmp_path / "data").write_bytes(text.encode())
        notes = stepsim.json(*JOB, "--dataset", tmp_path / "data", *flags)["notes"]
        found = re.search(r"(\S+) samples? .* of (\S+) tokens .* most ([\d,]+)", " ".join(notes))
        return [int(figure.replace(",", "")) for figure in found.groups()]

    return figures


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def chat(text, keys=("role", "content")):
    return [dict(zip(keys, (who, text), strict=True)) for who in ("user", "assistant")]


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["kind"])
@pytest.mark.parametrize(
    ("model", "tokenizer"),
    [
        ("llama-3-8b", "llama-3"),
        ("qwen2.5-7b", "qwen"),
        ("mistral-7b-v0.1", "mistral"),
        ("gpt2", "gpt2"),
        ("bert-base", "bert"),
    ],
)
def test_tokens_agree_with_real_tokenizers(read, case, model, tokenizer):
    _, mean, _ = read(lines([{"text": case["text"]}] * 2), "--model", model)
    hard = (case["kind"], tokenizer) == ("Chinese", "qwen")  # It has many everyday words whole.
    assert mean - 1 == approx(case["tokens"][tokenizer], rel=0.25 if hard else 0.1)


@pytest.mark.parametrize(
    ("record", "texts"),
    [
        ({"instruction": ENGLISH, "input": "", "output": ENGLISH}, 2),
        ({"instruction": ENGLISH, "input": ENGLISH, "output": ENGLISH, "text": 3 * ENGLISH}, 3),
        ({"instruction": ENGLISH, "output": ENGLISH, "history": [[ENGLISH, ENGLISH]]}, 4),
        ({"id": "a" * 900, "conversations": chat(ENGLISH, ("from", "value"))}, 2),
        ({"prompt": ENGLISH, "messages": chat(ENGLISH)}, 2),
        ({"messages": chat([{"type": "text", "text": ENGLISH}])}, 2),
        ({"prompt": ENGLISH, "completion": ENGLISH}, 2),
        ({"prompt": ENGLISH, "chosen": ENGLISH, "rejected": 2 * ENGLISH}, 3),
        ({"prompt": ENGLISH, "chosen": chat(ENGLISH), "rejected": chat("no")}, 2),
        ({"text": ENGLISH, "meta": {"about": ENGLISH}}, 1),
        ({"article": ENGLISH, "highlights": ENGLISH, "label": 3}, 2),
        (chat(ENGLISH), 2),
    ],
)
def test_formats(read, record, texts):
    assert read(lines([record] * 3))[:2] == [3, approx(texts * TOKENS, rel=0.08)]


def test_token_ids_are_counted(read):
    assert read(lines({"input_ids": [7] * n, "labels": [7] * n} for n in (10, 30))) == [2, 20, 30]


def test_every_way_of_saving_reads_alike(read):
    records = [{"text": f'中文 "}}, {{" \\ {"word " * n}'} for n in range(1, 40)]
    expected = read(lines(records))
    assert expected[0] == 39
    for text in (
        lines(records, ensure_ascii=False),
        "\ufeff" + lines(records).replace("\n", "\r\n\r\n"),
        lines(records).rstrip(),
        lines(records, indent=2),
        lines(records[:5]) + '{"text": "cut\n' + lines(records[5:]),
        json.dumps(records),
        json.dumps(records, indent=4, ensure_ascii=False).replace("\n", "\r\n"),
        json.dumps({"version": 1, "data": records}, indent=1),
    ):
        assert read(text) == expected


@pytest.mark.parametrize("form", ["lines", "array", "indented"])
def test_a_large_sorted_file_is_sampled_all_over(read, form):
    draw = random.Random(0)
    words = sorted(round(draw.lognormvariate(4, 0.8)) for _ in range(20_000))
    records = [{"id": n, "messages": chat("so " * count)} for n, count in enumerate(words)]
    records = [record | {"padding": "x" * 500} for record in records]
    indent = 2 if form == "indented" else None
    text = lines(records) if form == "lines" else json.dumps(records, indent=indent)
    assert len(text) > 16e6
    per_word = (read(lines([{"text": "so " * 1000}] * 2))[1] - 1) / 1000
    samples, mean, longest = read(text, "--seq-len", 8192)
    assert samples == approx(20_000, rel=0.03)
    assert mean == approx(10 + 2 * per_word * statistics.fmean(words), rel=0.05)
    assert longest == approx(2 * per_word * words[-1], rel=0.5)


def test_a_cut_off_is_not_a_length(stepsim, tmp_path):
    (tmp_path / "chats.jsonl").write_text(lines([{"input_ids": [1] * 200}] * 64))
    job = (*JOB, "--micro-batch", 16, "--checkpointing", "full", "--seq-len", 2048)
    cut_off = stepsim.json(*job)
    job = (*job, "--dataset", tmp_path / "chats.jsonl")
    chats = stepsim.json(*job)
    assert cut_off["step_time_s"] / chats["step_time_s"] == approx(10, rel=0.2)
    assert chats["memory"]["allocated_bytes"] < cut_off["memory"]["allocated_bytes"] / 2
    assert chats["whole_job"]["steps"] == 4
    # What the user states stands.
    assert stepsim.json(*job, "--samples", 160)["whole_job"]["steps"] == 10
    padded = stepsim.json(*job, "--set", "data.padding=fixed")
    assert padded["step_time_s"] == cut_off["step_time_s"]


def test_images_add_their_tokens(read):
    record = {"messages": chat(ENGLISH), "images": ["a.jpg", "b.jpg"]}
    flags = ("--model", "qwen2-vl-2b", "--set", "training.image_pixels=78400")
    plain = read(lines([record | {"images": []}] * 2), *flags)[1]
    assert read(lines([record] * 2), *flags)[1] == plain + 2 * 78400 / 28**2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"[ ]", "holds no samples"),
        (b"PAR1\0\0", "Parquet"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"prompt,answer\n", "is not JSON"),
        (b"{'text': 'a'}\n", "first sample is not valid JSON"),
        (b'[{"x": 1}]', "hold no text"),
        (b'{"text": "' + b"a" * 40_000_000, "over 16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name(stepsim, tmp_path, data, message):
    (tmp_path / "data").write_bytes(data)
    refusal = stepsim.refusal(*JOB, "--dataset", tmp_path / "data")
    assert message in refusal
    assert str(tmp_path / "data") in refusal
