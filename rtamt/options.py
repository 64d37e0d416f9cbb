"""The musical options, and their limits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from rtamt.errors import RtamtError
from rtamt.notes import HIGHEST_PITCH, LOWEST_PITCH

OPEN_GATE_DB = -90.0


class Response(NamedTuple):
    thresholds: tuple[float, float] | None = None  # early and late, in place of the model's own
    wait_s: float = 0  # no younger strike starts a note
    half_hops: bool = False  # while an onset is pending, run the network again after half a hop


RESPONSES = {
    "fast": Response((-0.65, 2.5), half_hops=True),
    "balanced": Response(),
    "accurate": Response((3.7, 0.8), wait_s=0.05),
}


def require_limits(values: dict[str, Any], limits: Mapping[str, tuple[float, float]]) -> None:
    """Check a command's parsed options. Each may be absent, a number, or a list of numbers."""
    for name, (low, high) in limits.items():
        if (given := values.get(name)) is not None:
            for value in given if isinstance(given, list) else [given]:
                require_range(f"--{name.replace('_', '-')}", value, low, high)


def require_range(name: str, value: float, low: float, high: float, *, whole: bool = False) -> None:
    if not low <= value <= high or (whole and not isinstance(value, Integral)):
        raise RtamtError(f"{name} must be {'a whole number ' if whole else ''}from {low} to {high}, not {value}")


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
        lowest, highest = self.note_range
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
    """Those, what is done to a microphone's signal first, how long a note may wait, and whether the pedal is sent."""

    gain_db: float = 0.0
    gate_db: float = OPEN_GATE_DB
    response: str = "balanced"
    pedal: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("the gain in dB", self.gain_db, -24, 24)
        require_range("the gate in dBFS", self.gate_db, OPEN_GATE_DB, 0)
        if self.response not in RESPONSES:
            raise RtamtError(f"the response must be one of {', '.join(RESPONSES)}, not {self.response}")
        if not isinstance(self.pedal, bool):
            raise RtamtError(f"pedal must be true or false, not {self.pedal}")

    @property
    def gain(self) -> float:
        return 10 ** (self.gain_db / 20)


def changed(options: LiveOptions, changes: dict[str, Any]) -> LiveOptions:
    """Apply values that came as JSON, and so may be anything."""
    values: dict[str, Any] = {}
    for name, value in changes.items():
        if name not in vars(options):
            raise RtamtError(f"there is no setting '{name}'")
        if name in ("response", "pedal"):
            values[name] = str(value) if name == "response" else value
            continue
        is_pair = name == "note_range"
        numbers = value if is_pair and isinstance(value, list) else [value]
        if len(numbers) != 1 + is_pair or any(type(number) not in (int, float) for number in numbers):
            raise RtamtError(f"{name} must be {'two numbers' if is_pair else 'a number'}")
        values[name] = tuple(value) if is_pair else value
    return replace(options, **values)
