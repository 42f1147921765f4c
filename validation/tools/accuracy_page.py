"""Rewrites the figures of docs/accuracy.md and the README: accuracy_page STEPSIM LEFT_OUT.json"""

import json
import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from figures import fill, table
from scoring import score

MEASUREMENTS = Path("validation/measurements")
PAGE = "docs/accuracy.md"


def cells(runs: list[Any], names: list[str]) -> list[str]:
    figures = score.figures(runs)
    return ["" if figures[name] is None else f"{figures[name]:.1f}" for name in names]


def credit(folder: str, source: str) -> list[str]:
    about = json.loads((MEASUREMENTS / folder / f"{source}.json").read_text())["source"]
    return [f"[{source}]({about['url']})", about["credit"].replace("|", "/"), str(about["year"])]


def range_width(runs: list[Any]) -> float:
    timed = [run for run in score.timed(runs) if run.absolute]
    teams = score.grouped(timed, lambda run: run.team)
    ranges = [[run.result["step_time_range_s"] for run in team] for team in teams]
    return float(score.quantile([[high / low for low, high in team] for team in ranges], 0.5))


def of_layout(layout: str, runs: list[Any]) -> list[Any]:
    return [run for run in runs if run.layout == layout]


def write_totals(fitted: list[Any], left_out: list[Any], collectives: list[Any]) -> None:
    times = ["time", "time90", "whatif", "regret"]
    others = ["memory", "misfit", "outside", "refused"]
    rows = []
    for layout in ("data", "model"):
        outside = of_layout(layout, left_out)
        title = f"**{layout} parallelism, each team left out of the fit**"
        rows.append([title, *cells(outside, times), "", "", *cells(outside, others[2:])])
        title = f"{layout} parallelism, all teams in the fit"
        rows.append([title, *cells(of_layout(layout, fitted), times + others)])
    rows.append(["collectives, all teams in the fit", *cells(collectives, times + others)])
    teams = len({run.team for run in fitted})
    scope = (
        f"That is over {len(fitted):,} training runs by {teams} teams, and {len(collectives)}"
        f" collectives. The median range has a high/low of {range_width(fitted):.2f}."
    )
    fill(PAGE, "totals", table(["percent", *times, *others], rows) + "\n\n" + scope)

    time, time90, whatif = cells(left_out, times[:3])
    headline = (
        f"On {len(fitted):,} published runs by {teams} teams, each team predicted by a fit that"
        f" left it out, the median error\nis **{time}%** in step time (nine runs in ten are within"
        f" {time90}%) and **{whatif}%** in the ratio of two set-ups."
    )
    fill("README.md", "accuracy", headline)


def write_sources(fitted: list[Any], left_out: list[Any], collectives: list[Any]) -> None:
    def by_source(runs: list[Any]) -> list[list[Any]]:
        return list(score.grouped(runs, lambda run: run.source))

    about = ["source", "measured by", "year", "runs"]
    training = [
        credit("training", inside[0].source)
        + [str(len(inside)), *cells(outside, ["time", "whatif"])]
        + cells(inside, ["time", "memory"])
        for inside, outside in zip(by_source(fitted), by_source(left_out), strict=True)
    ]
    figures = ["time, left out", "whatif, left out", "time", "memory"]
    fill(PAGE, "training", table(about + figures, training))
    rows = [
        [*credit("collectives", runs[0].source), str(len(runs)), *cells(runs, ["time", "whatif"])]
        for runs in by_source(collectives)
    ]
    fill(PAGE, "collectives", table([*about, "time", "whatif"], rows))


def gpus(run: Any) -> int:
    cluster = run.scenario["cluster"]
    return int(cluster.get("gpus_per_node", 1) * cluster.get("nodes", 1))


def plot(left_out: list[Any]) -> None:
    runs = [run for run in score.timed(left_out) if run.absolute]
    figure, (scatter, histogram) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
    ends = [0.01, 1e4]
    scatter.loglog(ends, ends, color="black", linewidth=0.6)
    for label, several in (("several GPUs", True), ("one GPU", False)):
        some = [run for run in runs if (gpus(run) > 1) == several]
        measured, predicted = zip(*((run.measured_s, run.predicted_s) for run in some), strict=True)
        scatter.scatter(measured, predicted, s=7, alpha=0.5, linewidths=0, label=label)
    scatter.set(xlabel="measured step (s)", ylabel="predicted step (s)", xlim=ends, ylim=ends)
    scatter.legend(markerscale=2)

    teams = score.grouped(runs, lambda run: run.team)
    ratios = [min(2, max(0.25, run.time_ratio)) for team in teams for run in team]
    weights = [100 / len(teams) / len(team) for team in teams for _ in team]
    histogram.hist(ratios, [math.exp(0.05 * step) for step in range(-28, 15)], weights=weights)
    histogram.set(xscale="log", xlabel="predicted / measured", ylabel="% of runs, teams alike")
    histogram.set_xticks([0.25, 0.5, 0.8, 1, 1.25, 2], ["≤ 0.25", "0.5", "0.8", "1", "1.25", "≥ 2"])
    histogram.minorticks_off()
    figure.suptitle("Each team's runs, predicted by a fit without that team")
    figure.savefig("docs/accuracy.png", dpi=90)


def moved_to(step_time: float, run: Any) -> Any:
    """The run with another prediction, and a range of the same width around that."""
    ends = [end * step_time / run.predicted_s for end in run.result["step_time_range_s"]]
    return replace(run, result={"step_time_s": step_time, "step_time_range_s": ends})


def main(command: str, left_out_file: str) -> None:
    fitted = score.load([MEASUREMENTS / "training"])
    collectives = score.load([MEASUREMENTS / "collectives"])
    score.ask_product(command, fitted + collectives)
    times = json.loads(Path(left_out_file).read_text())
    left_out = [moved_to(times[run.name], run) for run in fitted]
    write_totals(fitted, left_out, collectives)
    write_sources(fitted, left_out, collectives)
    plot(left_out)


if __name__ == "__main__":
    main(*sys.argv[1:])
