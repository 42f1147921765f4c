"""The questions about one job."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._calls import HasDict, Path, Request, Source, ask, path_text
from ._errors import InputError
from ._keywords import changes_of, check_names, swept_key
from ._objects import Json, label, plain, typed_text
from ._results import Comparison, Diagnosis, Job, Plans, Simulation
from ._section import Section

Alternative = str | Mapping[str, Any] | HasDict

_AS_TYPED = (str, int, float, list, tuple, type(None))


def simulate(
    *sources: Source,
    trace: Path | None = None,
    html: Path | None = None,
    progress: bool = True,
    **keys: Any,
) -> Simulation:
    """Predicts a training job's step time and memory.

    Args:
        sources: The job, from any of: a scenario's file or a job's own files; a dict; a Scenario,
            Cluster, Training or Data; a config, a model or TrainingArguments of Transformers; a
            config of PEFT or of quantization; a captured model; a Profile; a Plan. Objects beat
            files, and a later object beats an earlier one.
        trace: A file for the step's timeline, which ui.perfetto.dev opens.
        html: A file for a web page of the answer.
        progress: Whether work that takes over a second shows a bar.
        keys: They beat the sources. Any key of `catalog("keys")` without its first part and with
            `_` for its dots (`model`, `gpu`, `micro_batch`, `network_speed`); a whole section
            (`cluster={...}`); and `gpus` (of each node), `lora` (a rank, or True), `machine` (a
            preset or a profile), `observed` (real runs, as in "1.9s"), `dataset` and `fetch`.

    Raises:
        InputError: Its `key` names what is at fault. A job that does not fit is no error.

    >>> import stepsim
    >>> result = stepsim.simulate(model="llama-2-7b", gpu="rtx-4090", lora=16, seq_len=512)
    >>> result.fits, result.model.parameters
    (True, 6738415616)
    """
    return ask(Simulation, sources, keys, progress, html, trace=path_text(trace))


def compare(
    *sources: Source,
    options: Alternative | Iterable[Alternative] = (),
    sweep: str | Mapping[str, Any] | None = None,
    replan: bool = False,
    methods: bool = False,
    as_stated: bool = False,
    global_batch: int | None = None,
    html: Path | None = None,
    progress: bool = True,
    **keys: Any,
) -> Comparison:
    """Says whether other hardware or settings are worth it.

    Args:
        sources: The baseline, as for `simulate`.
        options: Each is what it changes: a dict of keywords, a typed object, or text as in
            "gpu=4090 gpus=1". Its `price` is what it costs to buy.
        sweep: One key and its values, as in {"gpus": [1, 2, 4]} or
            {"network_speed": "1Gbit/s..400Gbit/s"}. Each option is taken through them.
        replan: Gives each side its best settings.
        methods: Answers for QLoRA, LoRA and full tuning, each at its best. It is the default where
            no training setting is given.
        as_stated: Searches for no better settings.
        global_batch: Gives each side its best settings for this many samples a step.
        keys: As for `simulate`, and `price`, `price_per_hour`, `price_per_gpu_hour`,
            `price_per_kwh` and `hour_worth`.

    >>> import stepsim
    >>> answer = stepsim.compare(
    ...     model="gpt2", gpu="rtx-3090", gpus=2, micro_batch=2, options=[{"nvlink": "pairs"}]
    ... )
    >>> answer.options[0].speedup > 1
    True
    """
    is_one = isinstance(options, str | Mapping) or not isinstance(options, Iterable)
    listed: Any = [options] if is_one else options
    alternatives = [_option(option, index) for index, option in enumerate(listed)]
    if not alternatives and sweep is None:
        fix = 'give options=[{"nvlink": "pairs"}], or sweep={"gpus": [1, 2, 4]}'
        raise InputError("options", "there is nothing to compare with", fix)
    return ask(
        Comparison,
        sources,
        keys,
        progress,
        html,
        options=alternatives,
        sweep=_sweep_text(sweep),
        replan=replan,
        methods=methods,
        as_stated=as_stated,
        global_batch=global_batch,
    )


def _option(option: Any, index: int) -> str | Json:
    if isinstance(option, str):
        return option
    if isinstance(option, Section):
        option = option._as_scenario()
    elif not isinstance(option, Mapping):  # A model, a profile, adapters or a plan.
        request = Request("compare", scenario={})
        request.add_sources((option,))
        if request.has_files():
            fix = 'give what it changes, as in {"micro_batch": 4}'
            raise InputError("options", "an option cannot be a job's files or arguments", fix)
        option = dict(request.changes)
    changes, words = [], []
    for name, value in option.items():
        made = list(changes_of(name, value, "compare"))
        changes += made
        for key, each in [(name, value)] if isinstance(value, _AS_TYPED) else made:
            if each is not None or key == name:
                words.append(f"{key}={typed_text(label(plain(each), index))}")
    check_names(changes, "compare")
    if not changes:
        raise InputError("options", "an option changes nothing", 'write {"nvlink": "pairs"}')
    return {"changes": changes, "text": " ".join(words)}


def _sweep_text(sweep: str | Mapping[str, Any] | None) -> str | None:
    if sweep is None or isinstance(sweep, str):
        return sweep
    if not isinstance(sweep, Mapping) or len(sweep) != 1:
        fix = 'write {"gpus": [1, 2, 4]}; stepsim.sweep() takes a grid of several'
        raise InputError("sweep", "is one key with its values", fix)
    ((name, given),) = sweep.items()
    values = plain(given)
    text = ",".join(map(typed_text, values)) if isinstance(values, list) else typed_text(values)
    return f"{swept_key(name, 'compare')}={text}"


def plan(
    *sources: Source,
    keep: str | Iterable[str] = (),
    exhaustive: bool = False,
    emit: Path | None = None,
    script: Path | None = None,
    force: bool = False,
    html: Path | None = None,
    progress: bool = True,
    **keys: Any,
) -> Plans:
    """Finds the best GPUs and settings for a job. Keys that are stated stay; others are searched.

    Args:
        sources: As for `simulate`; the cluster is the most that may be used. A job's own files and
            TrainingArguments are a baseline: their settings are searched, at their global batch.
        keep: Settings of that baseline to leave alone.
        exhaustive: Simulates every candidate.
        emit: A folder for the best plan's config files and launch command.
        script: The training script that those launch.
        force: Lets `emit` replace files.
        keys: As for `simulate`, and `goal` ("time", "cost" or "gpus"), `global_batch` (a number
            or a pair), `deadline`, `budget`, `price_per_hour`, `price_per_gpu_hour`,
            `price_per_kwh`, `machines`,
            `hours_per_month`, `months` and `headroom`.

    >>> import stepsim
    >>> best = stepsim.plan(model="gpt2", gpu="rtx-4090", gpus=2, global_batch=64).best
    >>> stepsim.simulate(best).step_time_s == best.step_time_s
    True
    """
    return ask(
        Plans,
        sources,
        keys,
        progress,
        html,
        keep=keep if isinstance(keep, str) else list(keep),
        exhaustive=exhaustive,
        emit=path_text(emit),
        script=script,
        force=force,
    )


def explain(
    *sources: Source, html: Path | None = None, progress: bool = True, **keys: Any
) -> Diagnosis:
    """Says why a job is slow, and what to change.

    Args:
        sources: As for `simulate`. Logs may stand among the files, or alone.
        keys: As for `simulate`. `observed` is a real run, a log, or a list of them.

    >>> import stepsim
    >>> answer = stepsim.explain(model="gpt2", gpu="rtx-3090", gpus=4, strategy="dp")
    >>> "data-parallel" in [finding.cause for finding in answer.findings]
    True
    """
    diagnosis = ask(Diagnosis, sources, keys, progress, html)
    if isinstance(diagnosis._data(), list):
        fix = "loop over stepsim.load() of it"
        raise InputError("", "the file holds a list of scenarios", fix)
    return diagnosis


def import_job(*sources: Source, progress: bool = True, **keys: Any) -> Job:
    """Reads a job's own files, or TrainingArguments, and shows the scenario that they describe.

    Nothing is run. The result's `missing` lists the keys that are still needed.
    """
    return ask(Job, sources, keys, progress)
