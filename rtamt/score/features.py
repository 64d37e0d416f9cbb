"""What the two small ``networks`` see of a performance."""

import numpy as np

from rtamt.notes import Performance

FRAME_S = 0.04
LEAD_S = 0.4  # frames start this long before time 0
_LAGS = np.unique(np.geomspace(3, 90, 36).round().astype(int))
_NEIGHBOURS = 24
_REACH = 24  # semitones


def _moving_mean(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """Over rows ``i - before`` to ``i + after - 1``, with zeros past the ends."""
    total = np.cumsum(np.pad(values, ((before + 1, after), (0, 0))), axis=0, dtype=float)
    return (total[before + after :] - total[: -before - after])[: len(values)] / (before + after)


def _around(notes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each note's neighbours in order of onset, and which of them exist."""
    index = np.arange(len(notes))[:, None] + np.r_[-count:0, 1 : count + 1]
    return notes[index.clip(0, len(notes) - 1)], (index >= 0) & (index < len(notes))


def _accents(notes: np.ndarray) -> np.ndarray:
    others, _ = _around(notes, 12)
    return np.tanh((notes["velocity"] - others["velocity"].mean(axis=1)) / 15)


def pulse_features(performance: Performance, frames: int) -> np.ndarray:
    """(frames, features): what starts in each frame, how the harmony changes there, and at what lags onsets recur."""
    notes = performance.notes
    onset_s, pitch = notes["onset_s"], notes["pitch"]
    held_s = notes["offset_s"] - onset_s
    rung_s = performance.sustained()["offset_s"] - onset_s

    def spread(times_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each time is shared between its two frames, so that none of its precision is lost."""
        frame, share = np.divmod((times_s + LEAD_S) / FRAME_S, 1)
        out = np.zeros((frames + 2, values.shape[1]))
        for step, weight in ((1, 1 - share), (2, share)):
            np.add.at(out, (frame + step).clip(0, frames + 1).astype(int), weight[:, None] * values)
        return out[1:-1]

    others, exist = _around(notes, 12)
    gap_s, interval = others["onset_s"] - onset_s[:, None], others["pitch"] - pitch[:, None]
    together, before, after = exist & (np.abs(gap_s) < 0.05), exist & (gap_s <= -0.05), exist & (gap_s >= 0.05)
    near = np.abs(interval) <= 7
    bottom, top = ~(together & (interval < 0)).any(axis=1), ~(together & (interval > 0)).any(axis=1)
    length = np.log1p(np.minimum(held_s, 3) / 0.15)
    accent = _accents(notes)
    traits = [
        *(np.exp(-(((pitch - centre) / 10) ** 2)) for centre in (36, 50, 64, 78)),
        *(edge * each for edge in (bottom, top) for each in (1, length, accent, (pitch - 60) / 20)),
        length,
        np.log1p(np.minimum(rung_s, 3) / 0.15),
        np.log1p(np.where(after & near, gap_s, 2).min(axis=1) / 0.15),
        np.exp(-(exist & (interval < 0)).sum(axis=1) / 2),  # lower than the notes around it
        np.exp(-(exist & (interval > 0)).sum(axis=1) / 2),
        *((side & (interval == 0) & (np.abs(gap_s) < 0.7)).any(axis=1) for side in (before, after)),
        *(np.tanh((side * near * np.exp(-np.abs(gap_s) / 0.2) * interval).sum(axis=1) / 3) for side in (before, after)),
    ]
    starts = np.arcsinh(spread(onset_s, np.stack(traits, axis=1)))
    times_s = notes["offset_s"], *performance.pedal_s.T
    ends = [np.arcsinh(spread(each, np.ones((len(each), 1)))) for each in times_s]

    chroma = spread(onset_s, np.eye(12)[pitch % 12] * ((0.5 + length) * (1 + (pitch < 55)))[:, None])
    changes = []
    for span in (8, 16, 36):
        past, future = _moving_mean(chroma, span, 0) + 1e-3, _moving_mean(chroma, 0, span) + 1e-3
        changes.append(1 - (past * future).sum(axis=1) / np.linalg.norm(past, axis=1) / np.linalg.norm(future, axis=1))

    strength = _moving_mean(np.arcsinh(spread(onset_s, length[:, None])), 1, 1)
    strength -= _moving_mean(strength, 25, 25)
    products = strength * np.pad(strength[:, 0], (0, _LAGS[-1]))[np.arange(frames)[:, None] + np.r_[0, _LAGS]]
    echoes = _moving_mean(products, 150, 120)
    return np.hstack([starts, *ends, 2 * np.stack(changes, axis=1), 2 * echoes[:, 1:] / (echoes[:, :1] + 1e-3)]).astype(
        "f4"
    )


def hand_features(notes: np.ndarray) -> np.ndarray:
    """(notes, features): at each interval from a note, what is struck with it, before it and after it."""
    others, exist = _around(notes, _NEIGHBOURS)
    gap_s = others["onset_s"] - notes["onset_s"][:, None]
    together = np.exp(-((gap_s / 0.05) ** 2))
    kinds = [
        together,
        together * np.exp(-np.abs(others["offset_s"] - notes["offset_s"][:, None]) / 0.1),
        (1 - together) * (gap_s < 0) * (others["offset_s"] > notes["onset_s"][:, None] + 0.05),
        *(
            (1 - together) * side * np.exp(-np.abs(gap_s) / span_s)
            for side in (gap_s < 0, gap_s > 0)
            for span_s in (0.25, 1.5)
        ),
    ]
    width = 2 * _REACH + 1
    cell = (
        (others["pitch"] - notes["pitch"][:, None]).clip(-_REACH, _REACH)
        + _REACH
        + width * np.arange(len(notes))[:, None]
    )
    maps = [np.bincount(cell.ravel(), (exist * kind).ravel(), len(notes) * width).reshape(-1, width) for kind in kinds]
    own = [
        *(np.tanh((notes["pitch"] - centre) / 8) for centre in (48, 60, 72)),
        np.diff(notes["pitch"], prepend=notes["pitch"][:1]) / 12,
        np.exp(-np.diff(notes["onset_s"], prepend=-np.inf) / 0.08),
        np.log1p(np.minimum(notes["offset_s"] - notes["onset_s"], 3) / 0.15),
        _accents(notes),
    ]
    return np.hstack([*map(np.arcsinh, maps), np.stack(own, axis=1)]).astype("f4")
