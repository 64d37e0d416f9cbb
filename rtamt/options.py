"""The musical options, and their limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from rtamt.errors import RtamtError
from rtamt.notes import HIGHEST_PITCH, LOWEST_PITCH

OPEN_GATE_DB = -90.0
LEAST_TOUCH_SPAN_DB = 6
RESPONSES = {"fast": 0.0, "balanced": 0.0, "accurate": 0.05}
"""How old a strike must be to start a note, in seconds. The rest of each response is in the weights file."""


def require_limits(values: dict[str, Any], limits: Mapping[str, tuple[float, float]]) -> None:
    """Check a command's parsed options. Each may be absent, a number, or a list of numbers."""
    for name, (low, high) in limits.items():
        if (given := values.get(name)) is not None:
            for value in given if isinstance(given, list) else [given]:
                require_range(f"--{name.replace('_', '-')}", value, low, high)


def require_range(name: str, value: float, low: float, high: float, *, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not is_number or not low <= value <= high:
        shown = f"'{value:.40}'" if isinstance(value, str) else str(value)[:40]
        raise RtamtError(f"{name} must be {'a whole number ' if whole else ''}from {low} to {high}, not {shown}")


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(np.array(value, object)) != (2,):
        raise RtamtError(f"{name} must be two numbers, not {value!r:.40}")
    return value[0], value[1]


def _whole(value: Any) -> Any:
    """2.0 is a whole number too, as other programs write JSON."""
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else value


@dataclass(frozen=True)
class NoteOptions:
    """How keys become MIDI notes. ``StreamingTranscriber`` describes each."""

    sensitivity: float = 0.5
    tuning_hz: float = 440.0
    note_range: tuple[int, int] = (LOWEST_PITCH, HIGHEST_PITCH)
    transpose: int = 0
    midi_channel: int = 1
    velocity_curve: float = 0.0

    def __post_init__(self) -> None:
        lowest, highest = map(_whole, _pair("note_range", self.note_range))
        vars(self).update(
            note_range=(lowest, highest), transpose=_whole(self.transpose), midi_channel=_whole(self.midi_channel)
        )
        require_range("sensitivity", self.sensitivity, 0, 1)
        require_range("tuning in Hz", self.tuning_hz, 380, 500)
        require_range("the range's lowest note", lowest, 0, HIGHEST_PITCH, whole=True)
        require_range("the range's highest note", highest, max(lowest, LOWEST_PITCH), 127, whole=True)
        require_range("transposition", self.transpose, -48, 48, whole=True)
        require_range("MIDI channel", self.midi_channel, 1, 16, whole=True)
        require_range("the velocity curve", self.velocity_curve, -1, 1)

    def note_for(self, key: int) -> int | None:
        """The MIDI note that a key (from A0) sends, if it sends one."""
        pitch = key + LOWEST_PITCH
        note = pitch + self.transpose
        return note if self.note_range[0] <= pitch <= self.note_range[1] and 0 <= note <= 127 else None

    def velocity_for(self, velocity: int) -> int:
        return max(1, round(127 * (velocity / 127) ** 2.5**-self.velocity_curve))


@dataclass(frozen=True)
class LiveOptions(NoteOptions):
    """Those, and the ones that only a stream has."""

    gain_db: float = 0.0
    gate_db: float = OPEN_GATE_DB
    response: str = "balanced"
    pedal: bool = False
    touch_db: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("the gain in dB", self.gain_db, -24, 24)
        require_range("the gate in dBFS", self.gate_db, OPEN_GATE_DB, 0)
        if not isinstance(self.response, str) or self.response not in RESPONSES:
            raise RtamtError(f"the response must be one of {', '.join(RESPONSES)}, not {self.response}")
        if not isinstance(self.pedal, bool):
            raise RtamtError(f"pedal must be true or false, not {self.pedal}")
        if self.touch_db is not None:
            vars(self)["touch_db"] = soft_db, loud_db = _pair("touch_db", self.touch_db)
            require_range("the soft touch in dB", soft_db, -120, 200)
            require_range("the loud touch in dB", loud_db, soft_db + LEAST_TOUCH_SPAN_DB, soft_db + 80)

    @property
    def gain(self) -> float:
        return 10 ** (self.gain_db / 20)


def changed(options: LiveOptions, changes: Mapping[str, Any]) -> LiveOptions:
    """Apply values that may be anything, such as those that came as JSON."""
    if unknown := [name for name in changes if name not in vars(options)]:
        raise RtamtError(f"there is no setting '{unknown[0]}': there are {', '.join(vars(options))}")
    return replace(options, **changes)
