"""What every benchmark leaves: tables on the terminal, JSON with the hardware and versions, and a plot."""

import json
import os
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cpuinfo
import jax
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtamt.atomic import write_atomically
from rtamt.errors import printable

Figures = dict[str, float]
Rows = list[tuple[str, Figures]]

_DECIMALS = {"ms": 1, "µs": 0, "MB": 0, "time": 1, "s": 2, "%": 1, "GFLOPS": 0}  # by the last word of a column's name
_PANELS_ACROSS = 4


def _cell(column: str, value: float) -> str:
    return (
        f"{value:,}"
        if isinstance(value, int)
        else f"{value:.{3 if column.startswith('F1') else _DECIMALS.get(column.split()[-1], 3)}f}"
    )


def _columns(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for _, figures in rows for name, value in figures.items() if np.isfinite(value)))


def table(rows: Rows) -> str:
    columns = _columns(rows)
    cells = [["", *columns]]
    for label, row in rows:
        shown = (_cell(name, row[name]) if np.isfinite(row.get(name, np.nan)) else "-" for name in columns)
        cells.append([printable(label), *shown])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in cells)


def panels(figure: Figure, count: int, *, height: float = 3.2, **options: Any) -> list[Axes]:
    across = min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure.set_size_inches(1.5 + 3.2 * across, height * down)
    axes = list(figure.subplots(down, across, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def bars(figure: Figure, rows: Rows) -> None:
    """A panel for each column."""
    columns = _columns(rows)
    axes = panels(figure, max(1, len(columns)), height=1.2 + 0.3 * len(rows), sharey=True)
    for each, name in zip(axes, columns, strict=False):
        values = [row.get(name, np.nan) for _, row in rows]
        each.barh(-np.arange(len(rows)), values, tick_label=[printable(label) for label, _ in rows])
        each.set_title(name)


def _machine() -> dict[str, Any]:
    return {
        "processor": cpuinfo.get_cpu_info().get("brand_raw"),
        "cores": os.cpu_count(),
        "devices": [device.device_kind for device in jax.devices()],
        "system": platform.platform(),
        "python": platform.python_version(),
        **{name: version(name) for name in ("rtamt", "jax", "jaxlib", "flax", "numpy")},
    }


@dataclass
class Report:
    """Unless ``draw`` is set, the plot is bars of the first table."""

    tables: dict[str, Rows] = field(default_factory=dict)
    peers: dict[str, str] = field(default_factory=dict)  # the versions in their environment
    draw: Callable[[Figure], object] | None = None

    def add(self, title: str, rows: Sequence[tuple[str, Figures]]) -> None:
        self.tables[title] = list(rows)
        print(printable(title), table(self.tables[title]), "", sep="\n", flush=True)

    def save(self, stem: Path) -> None:
        content = {
            "command": ["python", "-m", "bench", *sys.argv[1:]],
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "machine": _machine(),
            "peers": self.peers,
            "tables": {
                title: {label: {k: v if np.isfinite(v) else None for k, v in row.items()} for label, row in rows}
                for title, rows in self.tables.items()
            },
        }
        write_atomically(stem.with_suffix(".json"), json.dumps(content, indent=1, default=float).encode())
        style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
        with matplotlib.rc_context(style):
            figure = Figure(layout="constrained")
            (self.draw or (lambda figure: bars(figure, next(iter(self.tables.values())))))(figure)
            figure.savefig(stem.with_suffix(".png"), dpi=90)
        print(printable(f"Saved {stem}.json and {stem}.png"), file=sys.stderr)
