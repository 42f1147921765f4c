"""Reads the commands and the code out of the manual's pages, and runs them as a reader would."""

import os
import re
import shlex
import subprocess
import sys
import types
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
PROGRAM = r"(?:scripts/|build/)?stepsim"
COMMANDS = "simulate|compare|plan|explain|import|calibrate|doctor|collective|topology|list"

# Each of these only has its flags checked.
CANNOT_RUN = {
    "stepsim calibrate --output machine.json": "it times this machine's GPUs for two minutes",
}


@dataclass(frozen=True)
class Step:
    """A `command`, a `mention` of part of one, a `scenario`, or a block of `python`."""

    kind: str
    text: str

    @property
    def arguments(self):
        return shlex.split(self.text, comments=True)[1:]

    @property
    def needs_torch(self):
        return self.kind == "python" and needs_torch(self.text)


def needs_torch(code):
    return bool(re.search(r"^ *(import|from) (torch|transformers|peft)", code, re.MULTILINE))


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def tokens(text):
    """The blocks of a Markdown text, and what is inside its paragraphs and cells, in order."""
    for token in MarkdownIt("commonmark").enable("table").parse(text):
        yield token
        yield from token.children or ()


def shell_commands(text):
    """The lines that call stepsim, also after a prompt, or in a comment of an example."""
    pattern = rf"^[ #]*(?:\$ )?{PROGRAM} ((?:{COMMANDS}|--\w+)\b(?:.*\\\n)*.*)"
    return [
        Step("command", "stepsim " + re.sub(r" *\\\n[ #]*", " ", line))
        for line in re.findall(pattern, text, re.MULTILINE)
    ]


def inline_command(code):
    found = re.fullmatch(rf"(?:{PROGRAM} )((?:{COMMANDS}|--\w+)\b.*)|((?:{COMMANDS}) .*)", code)
    if not found or re.fullmatch(r"import [\w.]+", code):
        return []
    line = found[1] or found[2]
    needs_no_job = re.match(r"(calibrate|doctor|list)( --\S+)* [^-]|--(help|version)", line)
    names_a_job = re.search(r"--model |^\w+ \S+/\S+", line)
    has_placeholder = re.search(r"\b[A-Z]{3,}\b|\.\.\.|…", line)
    whole = (needs_no_job or names_a_job) and not has_placeholder
    return [Step("command" if whole else "mention", f"stepsim {line}")]


def steps(text):
    found = []
    for token in tokens(text):
        if token.type == "code_inline":
            found += inline_command(token.content)
        elif token.info == "python":
            found.append(Step("python", token.content))
        elif token.info == "yaml" and token.content.startswith("model:"):
            found.append(Step("scenario", token.content))
        elif token.type in ("fence", "code_block"):
            # Under a prompt comes what was printed, which may suggest commands of its own.
            prompts = re.findall(r"^\$ (?:.*\\\n)*.*", token.content, re.MULTILINE)
            found += shell_commands("\n".join(prompts) or token.content)
    return found


def commands(text):
    return [step for step in steps(text) if step.kind == "command"]


class Reader:
    """Follows one page, in a scratch folder that looks like the repository's root."""

    def __init__(self, stepsim, folder, monkeypatch):
        self.stepsim, self.folder = stepsim, folder
        for name in ("examples", "tests", "validation", "data"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "bin").mkdir()
        (folder / "bin/stepsim").symlink_to(stepsim.path)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        monkeypatch.setenv("MPLBACKEND", "agg")
        # Classes that a page defines need a module, for dataclasses and for pickling.
        self.module = types.ModuleType("page")
        monkeypatch.setitem(sys.modules, "page", self.module)

    def follow(self, steps):
        for step in steps:
            print(step.text)  # pytest shows it beside a failure.
            if step.kind == "python":
                exec(compile(step.text, "<page>", "exec"), vars(self.module))
            elif step.kind == "scenario":
                self.answer(step.text)
            elif step.kind == "command" and step.text not in CANNOT_RUN:
                self.run(step)

    def answer(self, scenario):
        if re.search(r"^plan:", scenario, re.MULTILINE):
            assert self.stepsim.json("plan", "-", stdin=scenario, cwd=self.folder)["plans"]
        else:
            result = self.stepsim.json("simulate", "-", stdin=scenario, cwd=self.folder)
            assert result["step_time_s"] > 0

    def run(self, step):
        """Through a shell, so that a quote that is missing shows."""
        assert not re.search(r"--(fetch|build-probes|rendezvous)\b", step.text), "needs a network"
        assert not re.search(r"[ =>][/~]\w*/", step.text), "a path outside the scratch folder"
        call = ["bash", "-o", "pipefail", "-c", step.text]
        done = subprocess.run(call, input="", capture_output=True, encoding="utf-8")
        assert (done.returncode, done.stderr) == (0, ""), step.text
        assert done.stdout or " > " in step.text
        if not {"--json", "--markdown"} & set(step.arguments):
            assert [line for line in done.stdout.splitlines() if len(line) > 100] == []
