"""The questions about a machine, and the catalogs."""

import pathlib
from collections.abc import Iterable
from typing import Any, Literal

from ._calls import Path, Source, ask, path_text
from ._errors import InputError
from ._results import Catalog, Checkup, Collective, Profile, Topology


def calibrate(
    *logs: Path | Iterable[Path],
    output: Path | None = None,
    quick: bool = False,
    host_only: bool = False,
    build_probes: bool = False,
    probes: Path | None = None,
    disk: Path | None = None,
    rendezvous: str | None = None,
    wait: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> Profile:
    """Measures this machine, or reads other tools' logs. Give the result as `machine=`.

    Under a launcher all its nodes are measured, and ranks other than 0 get an empty profile.

    Args:
        logs: The output of nvidia-smi, nccl-tests and others, or earlier profiles; also as
            `logs=`. With any, nothing is measured.
        output: A file for the profile. After Ctrl-C it holds what was measured.
        quick: Takes 20 seconds, not two minutes.
        host_only: Leaves the GPUs alone.
        build_probes: First builds the GPU probes, fetching CUDA if need be.
        probes: A stepsim-probes program to use in place of the package's.
        disk: A folder whose disk is timed too.
        rendezvous: "HOST[:PORT]" of rank 0, if the launcher does not say.
        wait: How long ranks wait for each other, as in "2min".
        keys: Of the cluster. They beat what was found.
    """
    given = list(logs)
    if (named := keys.pop("logs", None)) is not None:
        given.append(named)
    paths: list[Any] = []
    for each in given:
        paths += each if isinstance(each, Iterable) and not isinstance(each, str) else [each]
    if given and not paths:  # A glob that found nothing must not start a measurement.
        raise InputError("logs", "the list is empty", "name a log, or leave it out to measure")
    for name in ("machine", "observed", "dataset", "fetch"):
        if keys.get(name) is not None:
            raise InputError(name, "is not for calibrate", "state keys of the cluster")
    return ask(
        Profile,
        (),
        keys,
        progress,
        logs=path_text(paths),
        output=path_text(output),
        quick=quick,
        host_only=host_only,
        build_probes=build_probes,
        probes=path_text(probes),
        program=pathlib.Path(__file__).parent / "bin" / "stepsim",
        disk=path_text(disk),
        rendezvous=rendezvous,
        wait=wait,
    )


def doctor(
    *sources: Source,
    root: Path | None = None,
    save: Path | None = None,
    wait: str | None = None,
    **keys: Any,
) -> Checkup:
    """Checks this machine; given a job as for `simulate`, also against what that needs.

    Args:
        save: A new folder for a copy of what was read, for a bug report.
        root: Such a folder, to check in place of this machine.
        wait: How long to wait for NVIDIA's driver, as in "5s".
    """
    return ask(Checkup, sources, keys, root=path_text(root), save=path_text(save), wait=wait)


def collective(*sources: Source, **keys: Any) -> Collective:
    """Predicts the time of one NCCL collective over all GPUs of an idle cluster.

    >>> import stepsim
    >>> stepsim.collective(machine="dgx-a100", op="all_reduce", bytes="1GiB").busbw_gbps > 100
    True
    """
    return ask(Collective, sources, keys)


def topology(*sources: Source, **keys: Any) -> Topology:
    """Draws a machine and its links, with the defaults filled in.

    >>> import stepsim
    >>> stepsim.topology(gpu="rtx-3090", gpus=2).cluster["nvlink"]
    'none'
    """
    return ask(Topology, sources, keys)


def catalog(topic: Literal["gpus", "machines", "models", "keys"] | None = None) -> Catalog:
    """The known GPUs, machines and models, or one of them, or the keys of a scenario.

    >>> import stepsim
    >>> "rtx-4090" in [gpu.name for gpu in stepsim.catalog("gpus").gpus]
    True
    """
    return ask(Catalog, (), {}, topic=topic)
