"""Every command and block of Python in the manual, the help and the examples really runs.

Pages that need PyTorch run here up to that point, and whole in tests/frameworks/.
"""

import itertools
import re
import shutil

import manual
import pytest
from manual import PAGES, ROOT, Step

EXAMPLES = sorted(
    str(file.relative_to(ROOT))
    for file in ROOT.glob("examples/**/*")
    if file.suffix in (".yaml", ".sh")
)
STAND_INS = {
    "job.yaml": "llama-13b-two-nodes.yaml",
    "train.sh": "chatglm/train.sh",
    "train.log": "rwkv/train.log",
}


@pytest.fixture
def reader(stepsim, tmp_path, monkeypatch):
    return manual.Reader(stepsim, tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def helps(stepsim):
    """Each command's help, and under "" the program's."""
    general = stepsim.text("--help")
    listed = re.findall(r"^  ([a-z]+)  ", general, re.MULTILINE)
    assert sorted(listed) == sorted(manual.COMMANDS.split("|"))
    return {"": general} | {command: stepsim.text(command, "--help") for command in listed}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_can_be_followed(reader, page):
    steps = manual.steps(manual.read(page))
    reader.follow(itertools.takewhile(lambda step: not step.needs_torch, steps))


def test_the_examples_of_the_help_run(reader, helps):
    shown = {command: manual.shell_commands(text) for command, text in helps.items()}
    assert [command for command, examples in shown.items() if not examples] == []
    # The help speaks of the reader's own files.
    for name, example in STAND_INS.items():
        shutil.copy(ROOT / "examples" / example, name)
    in_pages = {step for page in PAGES for step in manual.steps(manual.read(page))}
    examples = dict.fromkeys(itertools.chain(*shown.values()))
    reader.follow(step for step in examples if step not in in_pages)


def test_the_commands_in_the_examples_comments_run(reader):
    commands = [step for file in EXAMPLES for step in manual.shell_commands(manual.read(file))]
    assert len(commands) >= 8
    reader.follow(commands)


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_is_one_of_its_command(helps, page):
    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))

    for step in manual.steps(manual.read(page)):
        if step.kind in ("command", "mention"):
            words = step.text.split()
            usage = helps.get(words[1], helps[""]).partition("\nExamples:")[0]
            assert flags(" ".join(re.findall(r"(?<!\S)--\S+", step.text))) <= flags(usage), (
                step.text
            )


def test_little_is_excused_and_nothing_in_vain():
    shown = {step.text for page in PAGES for step in manual.commands(manual.read(page))}
    assert set(manual.CANNOT_RUN) <= shown
    assert len(manual.CANNOT_RUN) <= 5 and len(shown) > 60


def anchors(page):
    """As GitHub makes them of headings."""
    blocks = itertools.pairwise(manual.tokens(page.read_text(encoding="utf-8")))
    titles = (inside.content for start, inside in blocks if start.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    found = (
        token.attrs.get("href") or token.attrs.get("src")
        for token in manual.tokens(manual.read(page))
    )
    return [link for link in found if link and not re.match(r"\w+:", link)]


@pytest.mark.parametrize("page", [*PAGES, "validation/README.md"])
def test_links_lead_somewhere(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {link.partition("#")[0] for link in links("README.md")} == set()


@pytest.mark.parametrize("page", PAGES)
def test_files_that_are_named_exist(page):
    pattern = r"(?<![\w/.-])(?:examples|scripts|tests|validation)/[\w./-]+\w"
    assert [n for n in re.findall(pattern, manual.read(page)) if not (ROOT / n).exists()] == []


class TestTheMechanism:
    def test_finds_each_way_of_showing_a_command(self):
        page = (
            "```sh\nscripts/stepsim simulate a.yaml \\\n  --gpus 2\npip install x\n```\n"
            "```\n$ stepsim explain b.log\n  stepsim doctor\n```\n\n"
            "    stepsim list gpus\n\n"
            "| to | run |\n| --- | --- |\n| buy | `compare --model gpt2 --gpu t4` |\n\n"
            "`plan --emit DIR` after `import stepsim`.\n"
            "```python\nx = 1\n```\n```yaml\nmodel: gpt2\n```\n"
        )
        assert manual.steps(page) == [
            Step("command", "stepsim simulate a.yaml --gpus 2"),
            Step("command", "stepsim explain b.log"),
            Step("command", "stepsim list gpus"),
            Step("command", "stepsim compare --model gpt2 --gpu t4"),
            Step("mention", "stepsim plan --emit DIR"),
            Step("python", "x = 1\n"),
            Step("scenario", "model: gpt2\n"),
        ]

    @pytest.mark.parametrize(
        "step",
        [
            Step("command", "stepsim simulate --model gpt2 --gpu t4 --colour"),
            Step("command", "stepsim compare --model gpt2 --gpu t4 --with gpus=2 nodes=2"),
            Step("scenario", "model: gpt2\ncluster: {gpu: t5}\n"),
            Step("python", "assert False"),
        ],
    )
    def test_a_wrong_step_fails(self, reader, step):
        with pytest.raises(AssertionError):
            reader.follow([step])
