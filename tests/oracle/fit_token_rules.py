"""Fits data/tokenizers.json to real tokenizers, and prints its error on text that it has not seen.

Needs numpy, tokenizers, huggingface_hub, tiktoken and sentencepiece; the packages llama-models,
dashscope and mistral-common for their makers' tokenizer files; and Debian's fortunes, fortunes-ru,
fortunes-zh and debian-reference-{en,de,ja,zh-cn} for text.

    fit_token_rules.py SITE_PACKAGES [ROOT_OF_THE_DEBIAN_FILES]

It also writes tokens.json: real counts of a few texts of our own, for tests/cli/test_dataset.py.
"""

import base64
import html
import json
import re
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sentencepiece
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download

Counter = Callable[[str], int]
RULES = Path(__file__).parents[2] / "data/tokenizers.json"
RECORD = Path(__file__).with_name("tokens.json")

# As formats/datasets/tokens.cpp counts them.
FEATURES = {
    "word": r"[A-Za-z]+",
    "late_letter": r"(?<=[A-Za-z]{6})[A-Za-z]",
    "inner_capital": r"(?<=[A-Za-z])[A-Z]",
    "number": r"[0-9]+",
    "digit": r"[0-9]",
    "mark_run": r"[!-/:-@\[-`{-~]+",
    "mark": r"[!-/:-@\[-`{-~]",
    "line": r"\n",
    "indent": r"[ \t]{2,}",
    "late_blank": r"(?<=[ \t])[ \t]",
    "accent": r"[\x80-\u036f]",
    "alphabet": r"[\u0370-\u07ff]",
    "han": r"[\u4e00-\u9fff]",
    "other": r"[\u0800-\u4dff\ua000-\U0010ffff]",
}
PIECES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def from_hub(name: str) -> Counter:
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def from_ranks(path: Path, digits: str) -> Counter:
    lines = (line.split() for line in path.read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    pieces = PIECES.replace("DIGITS", digits)
    encoding = tiktoken.Encoding("", pat_str=pieces, mergeable_ranks=ranks, special_tokens={})
    return lambda text: len(encoding.encode_ordinary(text))


def from_sentencepiece(path: Path) -> Counter:
    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return lambda text: len(processor.encode(text))


def counters(packages: Path) -> dict[str, Counter]:
    return {
        "bert": from_hub("google-bert/bert-base-uncased"),
        "t5": from_hub("google-t5/t5-small"),
        "xlm-roberta": from_hub("FacebookAI/xlm-roberta-base"),
        "gpt2": from_hub("openai-community/gpt2"),
        "mistral": from_sentencepiece(packages / "mistral_common/data/tokenizer.model.v1"),
        "smollm": from_hub("HuggingFaceTB/SmolLM2-135M-Instruct"),
        "llama-3": from_ranks(packages / "llama_models/llama3/tokenizer.model", r"\p{N}{1,3}"),
        "qwen": from_ranks(packages / "dashscope/resources/qwen.tiktoken", r"\p{N}"),
    }


def pieces_of(text: str, count: int = 60, size: int = 800) -> list[str]:
    stride = max(size, len(text) // count)
    return [text[start : start + size] for start in range(0, len(text) - size, stride)]


def corpora(root: Path) -> dict[str, tuple[str, str]]:
    """For each kind of text, one part to fit and another, from other files, to check."""

    def read(folder: Path, pattern: str) -> str:
        text = "".join(path.read_text(errors="ignore") for path in sorted(folder.glob(pattern)))
        return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\n%\n", "\n")

    def manual(language: str, chapters: str) -> str:
        pages = read(root / "usr/share/debian-reference", f"ch{chapters}.{language}.html")
        paragraphs = (re.sub("<.*?>", "", p) for p in re.findall("<p>(.*?)</p>", pages, re.S))
        return "\n".join(" ".join(html.unescape(p).split()) for p in paragraphs if len(p) > 60)

    fortunes = root / "usr/share/games/fortunes"
    library = Path(sysconfig.get_path("stdlib"))
    ours = RULES.parents[1]
    return {
        "English": (manual("en", "0[1-5]") + read(fortunes, "science"), read(fortunes, "cookie")),
        "Chinese": (manual("zh-cn", "0[1-5]") + read(fortunes, "song100"), manual("zh-cn", "1?")),
        "code": (
            read(library, "[a-f]*.py") + read(ours, "sim/*/*.cpp"),
            read(library, "[p-z]*.py"),
        ),
        "German": (manual("de", "0[1-5]"), manual("de", "1?")),
        "Japanese": (manual("ja", "0[1-5]"), manual("ja", "1?")),
        "Russian": (read(fortunes, "ru/2001.0?"), read(fortunes, "ru/2002.0?")),
    }


def features_of(texts: list[str]) -> np.ndarray:
    counts = [[len(re.findall(pattern, text)) for pattern in FEATURES.values()] for text in texts]
    features: np.ndarray = np.array(counts)
    return features


def fit(features: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Least relative error, with no weight below zero."""
    rows = features / tokens[:, None]
    used: np.ndarray = np.ones(len(FEATURES), dtype=bool)
    while True:
        weights = np.zeros(len(FEATURES))
        weights[used] = np.linalg.lstsq(rows[:, used], np.ones(len(rows)), rcond=None)[0]
        if weights.min() >= 0:
            return weights.round(3)
        used[weights.argmin()] = False


def main() -> None:
    texts = corpora(Path(sys.argv[2] if len(sys.argv) > 2 else "/"))
    seen = [piece for part, _ in texts.values() for piece in pieces_of(part)]
    unseen = {kind: pieces_of(part) for kind, (_, part) in texts.items()}
    seen_features = features_of(seen)
    unseen_features = {kind: features_of(pieces) for kind, pieces in unseen.items()}
    rules = json.loads(RULES.read_text())
    record = json.loads(RECORD.read_text())
    print("| tokenizer |", " | ".join(unseen), "|")
    for name, count in counters(Path(sys.argv[1])).items():
        weights = fit(seen_features, np.array([count(piece) for piece in seen]))
        rules[name]["tokens_per"] = dict(zip(FEATURES, weights.tolist(), strict=True))
        errors = (
            (unseen_features[kind] @ weights).sum() / sum(map(count, pieces)) - 1
            for kind, pieces in unseen.items()
        )
        print(f"| {name} |", " | ".join(f"{error:+.0%}" for error in errors), "|")
        for case in record:
            case["tokens"][name] = count(case["text"])
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(rule)}" for name, rule in rules.items())
    RULES.write_text(f"{{\n{rows}\n}}\n")
    cases = ",\n".join(f"  {json.dumps(case, ensure_ascii=False)}" for case in record)
    RECORD.write_text(f"[\n{cases}\n]\n")


if __name__ == "__main__":
    main()
