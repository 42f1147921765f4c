"""The one exception for bad input."""

import re


class InputError(ValueError):
    """The input is at fault.

    Attributes:
        key: The scenario's dotted key, as in "cluster.network.speed". Empty if none is at fault.
        problem: What is wrong.
        fix: The likely way out. May be empty.
        place: Where it was written, as in "job.yaml:6". Empty for a keyword.
    """

    __module__ = "stepsim"

    def __init__(self, key: str, problem: str, fix: str = "", place: str = "") -> None:
        super().__init__(key, problem, fix, place)
        self.key = key
        self.problem = problem
        self.fix = fix
        self.place = place

    def __str__(self) -> str:
        line = ": ".join(part for part in (self.place, self.key, self.problem) if part)
        return f"{line}\n  {self.fix}" if self.fix else line


_RENAMED = {"with": "options", "from": "logs"}
_SWITCHES = ("fetch", "replan", "methods", "as_stated", "force", "build_probes", "host_only")
_FLAGS = (
    "model|gpu|gpus|nodes|network-speed|strategy|micro-batch|grad-accum|seq-len|precision|attention"
    "|checkpointing|optimizer|quantization|lora|samples|epochs|op|bytes|machine|observed|dataset"
    "|fetch|sweep|replan|methods|as-stated|global-batch|price-per-gpu-hour|keep|emit|force|trace"
    "|output|quick|build-probes|host-only|probes|disk|rendezvous|wait|root|save|with|from"
)
# A value is quoted, in capitals, follows "as in", or holds a digit or "=".
_FLAG = re.compile(
    rf"(?P<example>as in )?(?<![\w`\"-])--(?P<name>{_FLAGS})(?![\w-])"
    r"(?: (?P<value>'[^']*'|[A-Z]+\b|(?(example)[\w.=/-]*\w|[\w.=/-]*[\d=][\w.=/-]*(?<!\.))))?"
)


def _as_keyword(flag: re.Match[str]) -> str:
    name = _RENAMED.get(flag["name"], flag["name"].replace("-", "_"))
    value = flag["value"] or ""
    if value and not value.isdigit() and not (value.isalpha() and value.isupper()):
        value = '"' + value.strip("'") + '"'
    if name in _SWITCHES:
        value = "True"
    return f"{flag['example'] or ''}{name}={value}"


def reworded(key: str, problem: str, fix: str, place: str) -> InputError:
    """The library's error, with keywords where it speaks of the command line's flags."""
    fix = re.sub(r"`stepsim list (\w+)`", r'stepsim.catalog("\1")', _FLAG.sub(_as_keyword, fix))
    fix = re.sub(r"--set ([\w.]+)=([\w./-]*\w)", r'{"\1": "\2"}', fix)
    if place.startswith("--") or not (key or place):  # Else the flags may be a script's own.
        problem = _FLAG.sub(_as_keyword, problem)
        place = _FLAG.sub(_as_keyword, place).partition("=")[0]
    if problem.startswith("cannot be read: No such file") and "." not in place[-6:]:
        fix = f'a name is given by its keyword, as in model="{place}"'
    return InputError(key, problem, fix, "" if place == key else place)
