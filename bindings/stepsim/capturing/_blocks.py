"""Finds the repeated submodules that are checkpointed and sharded as units."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from torch import nn

from ._records import Call, Step

_LISTS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


def _has_weights(module: nn.Module) -> bool:
    return next(module.parameters(), None) is not None


def _is_composite(module: nn.Module) -> bool:
    return any(_has_weights(child) for child in module.children())


def _is_residual(call: Call) -> bool:
    return call.name in ("add", "add_") and sum(bool(view.shape) for view in call.inputs) == 2


def _repeated(modules: Sequence[nn.Module]) -> list[nn.Module]:
    counts = Counter(map(type, modules))
    return [module for module in modules if counts[type(module)] > 1]


class _Finder:
    def __init__(self, root: nn.Module, steps: Sequence[Step]) -> None:
        by_name = dict(root.named_modules())
        calls = {call for step in steps for call in step.modules}
        self.calls = Counter(by_name[name] for name, _ in calls)
        self._kinds = Counter(type(module) for module in self.calls.elements())
        self._adders = {
            by_name[step.modules[-1][0]]
            for step in steps
            if step.modules and step.call and _is_residual(step.call)
        }
        self._adding_kinds = set(map(type, self._adders))

    def _is_stage(self, module: nn.Module) -> bool:
        """A row of blocks, as in a ResNet, rather than a block with a residual of its own."""
        rows = [module] if isinstance(module, _LISTS) else []
        rows += [child for child in module.children() if isinstance(child, _LISTS)]
        members = [each for row in rows for each in row.children() if _is_composite(each)]
        residual = [each for each in members if self._adders.intersection(each.modules())]
        if _repeated(residual):
            return True
        if type(module) in self._adding_kinds:
            return False
        return bool(_repeated(members)) or len(members) == len(residual) == 1

    def candidates(self, module: nn.Module) -> Iterator[nn.Module]:
        for child in module.children():
            if (
                child in self.calls
                and self._kinds[type(child)] > 1
                and _is_composite(child)
                and not self._is_stage(child)
            ):
                yield child
            else:
                yield from self.candidates(child)


def find_blocks(
    root: nn.Module, steps: Sequence[Step], kinds: tuple[type, ...] | None
) -> dict[str, str]:
    """The class of each block, by its name in `root`."""
    finder = _Finder(root, steps)
    if kinds is not None:
        found = {module for module in finder.calls if isinstance(module, kinds)}
    else:
        # A module that is called again and again is repeated too.
        called = [each for each in set(finder.candidates(root)) for _ in range(finder.calls[each])]
        found = set(_repeated(called))
    if kinds is None and not found:  # A plain row of Linears can still be sharded one by one.
        for row in root.modules():
            if isinstance(row, _LISTS):
                found.update(_repeated([each for each in row.children() if _has_weights(each)]))
    named = root.named_modules()
    return {name: type(each).__name__ for name, each in named if name and each in found}
