"""A picture of how times are distributed."""

import io
from collections.abc import Mapping

import numpy as np
import numpy.typing as npt
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from rtamt.errors import printable


def distribution(times_s: Mapping[str, npt.ArrayLike], axis: str, deadline_s: float | None, form: str) -> bytes:
    """A histogram and a cumulative curve for each label. Against a deadline, time is logarithmic, to show the tail."""
    times_ms = {label: 1000 * np.asarray(each) for label, each in times_s.items()}
    every_ms = np.concatenate(list(times_ms.values()))
    edges = (np.geomspace if deadline_s else np.linspace)(0.99 * every_ms.min(), 1.01 * every_ms.max(), 60)
    figure = Figure(figsize=(7, 5), layout="constrained")
    counts, shares = figure.subplots(2, sharex=True)
    for label, each in times_ms.items():
        counts.hist(each, edges.tolist(), histtype="step", label=printable(label).replace("$", r"\$"))
        shares.ecdf(each)
    if deadline_s:
        shares.set_xscale("log")
        shares.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        shares.xaxis.set_minor_formatter("")
        shares.xaxis.set_major_formatter("{x:g}")
        for axes in (counts, shares):
            axes.axvline(1000 * deadline_s, color="0.4", linestyle="--", label="the next hop arrives")
    counts.set(ylabel="count")
    counts.legend(frameon=False)
    shares.set(xlabel=f"{axis}, ms", ylabel="share done by then")
    shares.grid(alpha=0.3)
    figure.savefig(content := io.BytesIO(), format=form, dpi=110)
    return content.getvalue()
