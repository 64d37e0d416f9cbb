"""The musical options, and their limits."""

from dataclasses import dataclass
from numbers import Integral

from rtamt.errors import RtamtError
from rtamt.notes import HIGHEST_PITCH, LOWEST_PITCH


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

    def __post_init__(self) -> None:
        lowest, highest = self.note_range
        require_range("sensitivity", self.sensitivity, 0, 1)
        require_range("tuning in Hz", self.tuning_hz, 380, 500)
        require_range("the range's lowest note", lowest, 0, HIGHEST_PITCH, whole=True)
        require_range("the range's highest note", highest, max(lowest, LOWEST_PITCH), 127, whole=True)
        require_range("transposition", self.transpose, -48, 48, whole=True)
        require_range("MIDI channel", self.midi_channel, 1, 16, whole=True)

    def note_for(self, key: int) -> int | None:
        """The MIDI note that a key (from A0) sends, if it sends one."""
        pitch = key + LOWEST_PITCH
        note = pitch + self.transpose
        return note if self.note_range[0] <= pitch <= self.note_range[1] and 0 <= note <= 127 else None
