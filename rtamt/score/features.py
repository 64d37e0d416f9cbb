"""What the score's ``networks`` see of a performance."""

from typing import NamedTuple

import numpy as np

from rtamt.notes import Performance

_CHAIN_S = 0.035  # between one note of an event and the next
_WIDEST_EVENT_S = 0.07
_FRAME_S = 0.04
_TIME_LAGS = np.unique(np.geomspace(5, 130, 32).round().astype(int))  # in frames
_EVENT_LAGS = np.array([1, 2, 3, 4, 5, 6, 8, 9, 12, 16])
_NEIGHBOURS = 20
_SCALE = np.array([1.4, -1, 0.8, -1, 1.1, 0.6, -0.7, 1.3, -0.5, 1.1, -0.8, 0.6])  # a signature's notes, from its major
_OPENINGS_S = (1.5, 5.0, 15.0)


class Events(NamedTuple):
    """The notes in groups that were struck at once."""

    firsts: np.ndarray  # the index of each one's first note
    of_note: np.ndarray
    times_s: np.ndarray

    @property
    def gaps_s(self) -> np.ndarray:
        """Since the event before. The first has a long one."""
        return np.diff(self.times_s, prepend=self.times_s[0] - 8).clip(0.01)


def find_events(notes: np.ndarray) -> Events:
    onset_s = notes["onset_s"]
    starts, first_s, last_s = [], -np.inf, -np.inf
    for time_s in onset_s.tolist():
        starts.append(time_s - last_s > _CHAIN_S or time_s - first_s > _WIDEST_EVENT_S)
        first_s, last_s = time_s if starts[-1] else first_s, time_s
    of_note = np.cumsum(starts) - 1
    return Events(np.flatnonzero(starts), of_note, np.bincount(of_note, onset_s) / np.bincount(of_note))


def soft_bins(values: np.ndarray, low: float, high: float, count: int) -> np.ndarray:
    """Each value, shared between the two nearest of ``count`` evenly spaced bins."""
    place = (values.clip(low, high) - low) * ((count - 1) / (high - low))
    return np.maximum(0, 1 - np.abs(place[..., None] - np.arange(count)))


def moving_mean(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """Over rows ``i - before`` to ``i + after - 1``, with zeros past the ends."""
    total = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=total[1:])
    rows = np.arange(len(values))
    return (total[np.minimum(rows + after, len(values))] - total[np.maximum(rows - before, 0)]) / (before + after)


def _around(count: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of ``count`` rows, the rows so many steps away, and which of them exist."""
    index = np.arange(count)[:, None] + steps
    return index.clip(0, count - 1), (index >= 0) & (index < count)


def _accents(notes: np.ndarray) -> np.ndarray:
    index, _ = _around(len(notes), np.arange(-12, 13))
    return np.tanh((notes["velocity"] - notes["velocity"][index].mean(axis=1)) / 15)


def _log_length(length_s: np.ndarray) -> np.ndarray:
    return np.log1p(length_s.clip(0, 4) / 0.15)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-6)


def _edges(notes: np.ndarray, events: Events) -> tuple[np.ndarray, np.ndarray]:
    """The index of each event's lowest note, and of its highest."""
    order = np.lexsort([notes["pitch"], events.of_note])
    return order[events.firsts], order[np.r_[events.firsts[1:], len(notes)] - 1]


def _timing(events: Events) -> list[np.ndarray]:
    before = np.log(events.gaps_s)
    after = np.r_[before[1:], 2.0]
    usual = np.median(before[_around(len(before), np.arange(-7, 8))[0]], axis=1)
    return [
        *(soft_bins(each, -3.2, 0.8, 9) for each in (before, after)),
        soft_bins(after - before, -1.4, 1.4, 9),
        np.stack([np.tanh(4 * each) for each in (after - before, before - usual, after - usual)], axis=1),
        np.stack([before - usual, after - usual, usual + 1.5], axis=1).clip(-2, 2),
    ]


def _voicing(performance: Performance, events: Events) -> list[np.ndarray]:
    """The outer notes of each event: how high, long and loud they are, and how they stand out from those around."""
    notes = performance.notes
    held_s, accent = notes["offset_s"] - notes["onset_s"], _accents(notes)
    index, exist = _around(len(events.firsts), np.arange(1, 9))
    earlier, existed = _around(len(events.firsts), -np.arange(1, 9))
    to_next_s, traits = np.r_[events.gaps_s[1:], 2], []
    for edge, outwards in zip(_edges(notes, events), (-1, 1), strict=True):
        pitch, length = notes["pitch"][edge], _log_length(held_s[edge])
        traits += [(pitch - 60) / 15, length - 1, 2 * accent[edge], np.tanh(np.log(held_s[edge] / to_next_s + 0.05))]
        traits.append(length - length[np.c_[earlier, index]].mean(axis=1))
        for others, there in ((earlier, existed), (index, exist)):
            interval = pitch[others] - pitch[:, None]
            wait_s = np.where(there & (outwards * interval >= -4), events.times_s[others] - events.times_s[:, None], 4)
            traits += [np.tanh(interval[:, 0] / 3), np.tanh(interval[:, 0] / 15), interval[:, 0] == 0]
            traits += [(outwards * interval < 0).mean(axis=1), _log_length(np.abs(wait_s).min(axis=1)) - 1]
    sizes = np.bincount(events.of_note)
    ends_s = np.sort(notes["offset_s"])
    traits += [np.log(sizes), sizes == 1, np.log1p(np.add.reduceat(_log_length(held_s), events.firsts)) - 1]
    traits.append(np.log1p((events.firsts - np.searchsorted(ends_s, events.times_s + 0.1)).clip(0)))
    for times_s, early_s, late_s in (
        (ends_s, -0.08, 0.1),
        (performance.pedal_s[:, 0], 0.0, 0.3),
        (performance.pedal_s[:, 1], -0.08, 0.12),
    ):
        low, high = np.searchsorted(times_s, [events.times_s + early_s, events.times_s + late_s])
        traits.append(np.log1p(high - low))
    return [np.stack([*traits, performance.pedal_down(events.times_s - 0.1)], axis=1)]


def _harmony(notes: np.ndarray, events: Events) -> list[np.ndarray]:
    """Each event's degrees of the scale, how the harmony changes there, and after how many events figures recur."""
    count, classes = len(events.firsts), notes["pitch"] % 12
    weight = (0.5 + _log_length(notes["offset_s"] - notes["onset_s"])) * (1 + (notes["pitch"] < 55))
    chroma = np.bincount(12 * events.of_note + classes, weight, 12 * count).reshape(-1, 12)
    turns = (np.arange(12)[:, None] + np.arange(12)) % 12
    tonic = (moving_mean(chroma, 60, 60)[:, turns] @ _SCALE).argmax(axis=1)
    bass, top = (notes["pitch"][edge] for edge in _edges(notes, events))
    changes = np.stack(
        [1 - (_unit(moving_mean(chroma, n, 0)) * _unit(moving_mean(chroma, 0, n))).sum(1) for n in (1, 2, 3, 4, 6, 12)],
        axis=1,
    )
    shape = np.tanh(np.stack([np.diff(each, prepend=each[0]) for each in (bass / 4, top / 4)], axis=1))
    shape = np.c_[shape, np.log(np.bincount(events.of_note)), np.log(events.gaps_s).clip(-3, 1)].astype("f4")
    index, exist = _around(count, _EVENT_LAGS)
    alike = exist * np.exp(-np.abs(shape[index] - shape[:, None]).sum(axis=2))
    recurring = moving_mean(alike, 16, 8)
    unit = _unit(chroma)
    return [
        np.take_along_axis(unit, turns[tonic], axis=1),
        np.eye(12)[(bass - tonic) % 12],
        2 * changes - 1,
        3 * (changes - moving_mean(changes, 4, 5))[:, 2:],
        alike,
        5 * (recurring - recurring.mean(axis=1, keepdims=True)),
    ]


def _autocorrelation(notes: np.ndarray, events: Events) -> list[np.ndarray]:
    """Of the onsets around each event, with long and low notes counting more. Silences are cut short."""
    frame = np.round(np.cumsum(events.gaps_s.clip(0, 6)) / _FRAME_S).astype(int)
    frame -= frame[0] - 2
    weight = _log_length(notes["offset_s"] - notes["onset_s"]) * (1 + (notes["pitch"] < 55))
    strength = np.arcsinh(np.bincount(frame[events.of_note], weight, frame[-1] + 4) / 2)
    strength = np.convolve(strength, [0.3, 0.8, 1, 0.8, 0.3], "same")
    strength -= moving_mean(strength, 25, 25)
    padded = np.r_[strength, np.zeros(_TIME_LAGS[-1])]
    products = moving_mean(strength[frame, None] * padded[frame[:, None] + np.r_[0, _TIME_LAGS]], 40, 24)
    return [2.5 * products[:, 1:] / (products[:, :1] + 1e-3)]


def event_features(performance: Performance, events: Events) -> np.ndarray:
    """(events, features)"""
    notes = performance.notes
    parts = *_timing(events), *_voicing(performance, events), *_harmony(notes, events), *_autocorrelation(notes, events)
    return np.concatenate(parts, axis=1, dtype="f4")


def beat_features(gaps_s: np.ndarray, beat_s: float) -> np.ndarray:
    """(events, features): the gaps before and after each event, against a supposed length of the beat."""
    before = np.log2(gaps_s / beat_s)
    parts = soft_bins(before, -4.5, 2, 27), soft_bins(np.r_[before[1:], 2], -4.5, 2, 14)
    return np.concatenate([*parts, np.full((len(before), 1), np.log(beat_s / 0.6))], axis=1, dtype="f4")


def note_features(performance: Performance) -> np.ndarray:
    """(notes, features): at each interval from a note, what is struck with it, before it and after it."""
    notes = performance.notes
    index, exist = _around(len(notes), np.r_[-_NEIGHBOURS:0, 1 : _NEIGHBOURS + 1])
    onset_s, offset_s, pitch = notes["onset_s"], notes["offset_s"], notes["pitch"]
    gap_s, interval = onset_s[index] - onset_s[:, None], pitch[index] - pitch[:, None]
    together = exist * np.exp(-((gap_s / 0.05) ** 2))
    before, after = ((exist - together) * side for side in (gap_s < 0, gap_s > 0))
    kinds = [
        together,
        together * np.exp(-np.abs(offset_s[index] - offset_s[:, None]) / 0.1),
        before * (offset_s[index] > onset_s[:, None] + 0.05),
        after * (onset_s[index] < offset_s[:, None] - 0.05),
        *(side * np.exp(-np.abs(gap_s) / span_s) for side in (before, after) for span_s in (0.25, 1.5)),
    ]
    # Semitones apart up to an octave, and coarser beyond it.
    band = np.sign(interval) * np.minimum(np.abs(interval), 13 + (np.abs(interval).clip(13, 25) - 13) // 4)
    width = 2 * 16 + 1
    cell = band + 16 + width * np.arange(len(notes))[:, None]
    maps = [np.bincount(cell.ravel(), kind.ravel(), len(notes) * width).reshape(-1, width) for kind in kinds]
    held_s = offset_s - onset_s
    to_next_s = np.where((after > 0.5) & (np.abs(interval) <= 9), gap_s, 3).min(axis=1)
    own = [
        *(np.tanh((pitch - centre) / 8) for centre in (48, 60, 72)),
        np.diff(pitch, prepend=pitch[:1]) / 12,
        np.exp(-np.diff(onset_s, prepend=-np.inf) / 0.08),
        np.tanh((exist * interval).mean(axis=1) / 10),
        *(np.tanh((together * side).sum(axis=1) / 2) for side in (interval < 0, interval > 0)),
        *(np.tanh((together * side * np.abs(interval)).max(axis=1) / 12) for side in (interval < 0, interval > 0)),
        _log_length(held_s) - 1,
        _log_length(to_next_s) - 1,
        np.tanh(np.log(held_s / to_next_s + 0.05)),
        performance.pedal_down(offset_s - 0.05),
        _accents(notes),
    ]
    return np.concatenate([*map(np.arcsinh, maps), np.stack(own, axis=1)], axis=1, dtype="f4")


def key_features(notes: np.ndarray) -> np.ndarray:
    """(12, features): for each pitch class as the tonic, the share of each degree, in the whole and at both ends."""
    events = find_events(notes)
    onset_s, pitch = notes["onset_s"] - notes["onset_s"][0], notes["pitch"]
    weight = np.sqrt((notes["offset_s"] - notes["onset_s"]).clip(0, 2) + 0.05)
    around, _ = _around(len(notes), np.arange(-6, 7))
    bass, top = pitch <= pitch[around].min(axis=1), np.isin(np.arange(len(notes)), _edges(notes, events)[1])
    # Notes that go on to the semitone above, as a leading note does.
    rises = ((pitch[around] == pitch[:, None] + 1) & (onset_s[around] > onset_s[:, None] + 0.05)).any(axis=1)
    spans = [
        np.ones(len(notes)),
        *(np.exp(-onset_s / each) for each in _OPENINGS_S),
        np.exp((onset_s - onset_s[-1]) / 2),
    ]
    weights = [span * weight * voice for span in spans for voice in (1, bass, top)] + [rises, spans[3] * rises]
    shares = np.stack([np.bincount(pitch % 12, each, 12) / (each.sum() + 1e-3) for each in weights], axis=1)
    turned = 3 * np.sqrt(shares)[(np.arange(12)[:, None] + np.arange(12)) % 12] - 0.7
    return turned.reshape(12, -1).astype("f4")
