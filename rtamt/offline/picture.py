"""A piano roll, drawn over the recording's CQT."""

import io
import math
import warnings
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from rtamt.audio.blocks import regroup
from rtamt.errors import printable
from rtamt.frontend import cqt
from rtamt.metrics import match_onsets
from rtamt.notes import HIGHEST_PITCH, LOWEST_PITCH, Performance, note_name
from rtamt.offline.recording import SAMPLE_RATE, Recording
from rtamt.options import NoteOptions

_MOST_COLUMNS = 6000
_RANGE_DB = 55
_FOUND, _MISSED, _FALSE, _PEDAL = "#35d0ff", "#ffd23f", "#ff4f6d", "#b48cff"


@jax.jit
def _power(bank: cqt.FilterBank, state: cqt.CqtState, hops: jax.Array) -> tuple[cqt.CqtState, jax.Array]:
    state, stages = cqt.advance(bank, state, hops[:, None])
    return state, jnp.square(stages[:, 0, :, 2]).sum(axis=1)


def _spectrogram_db(recording: Recording, tuning_hz: float) -> tuple[np.ndarray, float]:
    """Levels (bins, columns) and a column's length. A long recording gets longer columns, not more."""
    settings = cqt.CqtSettings()
    bank = cqt.design_bank(settings, SAMPLE_RATE, tuning_hz)
    hop, size = len(bank.drive), 100 * len(bank.drive)

    def frames() -> Iterator[np.ndarray]:
        state = bank.initial_state(1)
        for block in recording.mono(size):
            state, power = _power(bank, state, np.pad(block, (0, size - len(block))).reshape(-1, hop))
            yield np.asarray(power)

    pooled = max(1, math.ceil(recording.duration_s / settings.hop_s / _MOST_COLUMNS))
    columns = [group.max(axis=0) for group in regroup(frames(), pooled)] or [np.zeros(settings.bins)]
    return 10 * np.log10(np.array(columns).T + 1e-14), pooled * settings.hop_s


def _boxes(notes: np.ndarray, colour: str, label: str) -> PolyCollection:
    corners = [
        [(onset_s, pitch - 0.5), (offset_s, pitch - 0.5), (offset_s, pitch + 0.5), (onset_s, pitch + 0.5)]
        for onset_s, offset_s, pitch, _ in notes.tolist()
    ]
    return PolyCollection(
        corners, facecolors=colour + "50", edgecolors=colour, linewidths=0.8, label=f"{label} ({len(notes)})"
    )


def draw(
    found: Performance,
    truth: Performance | None,
    recording: Recording,
    options: NoteOptions,
    span_s: tuple[float, float],
    title: str,
) -> bytes:
    level_db, column_s = _spectrogram_db(recording, options.tuning_hz)
    lowest, highest = LOWEST_PITCH + options.transpose, HIGHEST_PITCH + options.transpose
    figure = Figure(figsize=(np.clip(recording.duration_s / 2, 12, 60), 8), layout="constrained")
    axes = figure.subplots()
    heard_s = recording.start_s, recording.start_s + level_db.shape[1] * column_s
    extent = *heard_s, lowest - 0.5, lowest - 0.5 + len(level_db) / cqt.BINS_PER_SEMITONE
    top_db = max(level_db.max(), -80)
    axes.imshow(
        level_db, "gray", origin="lower", aspect="auto", extent=extent, vmin=top_db - _RANGE_DB, vmax=top_db + 15
    )

    notes = found.sustained()
    if truth is None:
        axes.add_collection(_boxes(notes, _FOUND, "notes"))
    else:
        true_notes = truth.sustained()
        pairs = match_onsets(true_notes, notes)
        axes.add_collection(_boxes(notes[pairs[:, 1]], _FOUND, "hits"))
        axes.add_collection(_boxes(np.delete(true_notes, pairs[:, 0]), _MISSED, "misses"))
        axes.add_collection(_boxes(np.delete(notes, pairs[:, 1]), _FALSE, "false notes"))
    presses = [(down_s, up_s - down_s) for down_s, up_s in found.pedal_s]
    axes.broken_barh(presses, (lowest - 2.5, 1.4), color=_PEDAL, label="pedal")

    octaves = [pitch for pitch in range(lowest, highest + 1) if pitch % 12 == 0]
    axes.set(
        xlim=(span_s[0], max(span_s[1], span_s[0] + 0.1)),
        ylim=(lowest - 3, highest + 1),
        xlabel="seconds",
        facecolor="black",
    )
    axes.set_yticks(octaves, map(note_name, octaves))
    axes.set_title(printable(title), loc="left", parse_math=False)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the font lacks some scripts
        figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
