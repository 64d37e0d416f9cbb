"""Live F1 against delay, as the sensitivity and the response change."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from bench.accuracy.recordings import Recording, replays
from bench.accuracy.scorers import group_means, live_figures
from bench.report import Figures, Report, panels
from rtamt.models.weights import LiveModel
from rtamt.options import RESPONSES


def tradeoff(
    report: Report, models: dict[str, LiveModel], recordings: Sequence[Recording], sensitivities: Sequence[float]
) -> None:
    for name, model in models.items():
        scores: dict[tuple[str, float], list[tuple[str, Figures]]] = {
            (response, sensitivity): [] for response in RESPONSES for sensitivity in sensitivities
        }
        for group, truth, replay in replays(model, recordings, half_hops=True):
            for (response, sensitivity), clips in scores.items():
                heard = replay.decode(model, sensitivity=sensitivity, response=response).sustained()
                clips.append((group, live_figures(truth, heard)))
        for response in RESPONSES:
            rows = [(f"sensitivity {each:g}", group_means(scores[response, each])[-1][1]) for each in sensitivities]
            report.add(f"{name}, {response}", rows)

    def draw(figure: Figure) -> None:
        (axes,) = panels(figure, 1, height=4.5)
        figure.set_figwidth(8)
        for title, rows in report.tables.items():
            points = [(row["delay p50 ms"], row["live F1"]) for _, row in rows]
            axes.plot(*zip(*points, strict=True), "o-", label=title, markersize=3)
            for end in (0, -1):
                axes.annotate(f" {sensitivities[end]:g}", points[end], fontsize=8)
        axes.set(xlabel="median delay, ms (the numbers are sensitivities)", ylabel="live F1")
        figure.legend(loc="outside right upper")

    report.draw = draw
