"""The live engine: it schedules the frames, decodes them, and applies the player's options."""

import os
from collections import deque
from typing import Any, NamedTuple

import jax
import mido
import numpy as np
import numpy.typing as npt

from rtamt.audio.blocks import as_floats, sanitise
from rtamt.audio.channels import ChannelPicker
from rtamt.decoding.online import KeyEvent, NoteDecoder
from rtamt.engine.frames import FrameSource, NetworkFrames
from rtamt.errors import RtamtError
from rtamt.midi.messages import message_for
from rtamt.models.weights import LiveModel, Model, live_model
from rtamt.networks.outputs import FrameOutputs, sigmoid
from rtamt.notes import KEYS, PEDAL
from rtamt.options import OPEN_GATE_DB, LiveOptions, changed, require_range

_GATE_HOPS = 8  # a strike can start a note for this long


class _Setup(NamedTuple):
    """All that ``configure`` settles, so that one assignment hands it to the thread that processes."""

    options: LiveOptions
    model: LiveModel
    frames: FrameSource


class KeyProbabilities(NamedTuple):
    onset: np.ndarray  # the key was struck in the last 80 ms
    sounding: np.ndarray  # by the finger or the pedal


def _target(options: LiveOptions, key: int) -> int | None:
    """The note that a key sends, or PEDAL for the pedal, if it sends one."""
    return options.note_for(key) if key != PEDAL else PEDAL if options.pedal else None


class StreamingTranscriber:
    """Turns a stream of piano audio into MIDI messages. It is compiled when the constructor returns.

    Args:
        sample_rate: in Hz, from 8,000 to 192,000. The audio is analysed at this rate, not resampled.
        model: ``lstm``, ``cnn``, or the path of a weights file.
        sensitivity: from 0 to 1. Higher finds softer notes and finds them sooner, with more false ones.
        tuning_hz: the pitch of the piano's A4.
        note_range: the lowest and highest keys to report, as MIDI numbers before transposition.
        transpose: semitones added to each note. Notes that leave MIDI's range are dropped.
        midi_channel: from 1 to 16, as a DAW counts them.
        velocity_curve: from -1 to 1. Above 0 the same touch gives a higher velocity.
        gain_db: applied to the samples first. The network hardly needs it, but the gate comes after it.
        gate_db: no note starts while the samples' peaks are under this level in dBFS. -90 is off.
        response: ``fast``, ``balanced`` or ``accurate``. A slower one waits for more evidence, and errs less.
        pedal: whether to send the sustain pedal, as CC64. It is only a rough guess.
        touch_db: the ``strike_levels_db`` of soft and of loud playing, which then give velocities of 40 and 100.
            Without it, the scale follows the last 200 notes.

    Raises:
        RtamtError: for a value out of range, or a model that cannot be read.
    """

    def __init__(
        self,
        sample_rate: float,
        model: str | os.PathLike[str] | Model = "lstm",
        *,
        sensitivity: float = LiveOptions.sensitivity,
        tuning_hz: float = LiveOptions.tuning_hz,
        note_range: tuple[int, int] = LiveOptions.note_range,
        transpose: int = LiveOptions.transpose,
        midi_channel: int = LiveOptions.midi_channel,
        velocity_curve: float = LiveOptions.velocity_curve,
        gain_db: float = LiveOptions.gain_db,
        gate_db: float = LiveOptions.gate_db,
        response: str = LiveOptions.response,
        pedal: bool = LiveOptions.pedal,
        touch_db: tuple[float, float] | None = LiveOptions.touch_db,
    ) -> None:
        require_range("the sample rate in Hz", sample_rate, 8000, 192000)
        notes = sensitivity, tuning_hz, note_range, transpose, midi_channel, velocity_curve
        options = LiveOptions(*notes, gain_db, gate_db, response, pedal, touch_db)
        model = live_model(model)
        self.sample_rate = sample_rate
        self.hop_samples = model.front_end.hop_samples(sample_rate)
        self.backend = jax.default_backend()
        self.hops = 0  # how many whole ones have been processed

        self._half_hop_samples = model.front_end.half_hop().hop_samples(sample_rate)
        self._setup = self._wanted = _Setup(options, model, self._open_frames(model, tuning_hz))
        self._recent = deque([np.zeros(self.hop_samples, np.float32)], maxlen=_GATE_HOPS)
        self._decoder = NoteDecoder(model.decoder, options)
        self._sent: set[int] = set()  # the keys, and PEDAL, whose start has gone out
        self._remapped_s = 0.0
        self._pending, self._pending_samples = [np.zeros((0, 1), np.float32)], 0
        self._picker = ChannelPicker(1)
        self._outputs: FrameOutputs | None = None
        self._samples_done = 0
        self._due = self.hop_samples  # how many samples must be pending for the next outputs

    @property
    def options(self) -> LiveOptions:
        """Those in value."""
        return self._setup.options

    @property
    def model(self) -> LiveModel:
        return self._setup.model

    def configure(self, model: str | os.PathLike[str] | Model | None = None, **changes: Any) -> None:
        """Change the model, or any keyword option of the constructor, from the next ``process`` on.

        The slow part is done here, and another thread may go on processing meanwhile. A sounding note
        that the change would put on another pitch or channel is ended; the others ring on.
        """
        setup = self._wanted
        options = changed(setup.options, changes)
        model = setup.model if model is None else live_model(model)
        if model.front_end != setup.model.front_end:
            raise RtamtError("that model has another front end, so it cannot take over in mid-stream")
        frames = setup.frames
        if model is not setup.model or options.tuning_hz != setup.options.tuning_hz:
            frames = self._open_frames(model, options.tuning_hz)
            frames.follow(self._setup.frames)
        self._wanted = _Setup(options, model, frames)

    def spectrum_db(self) -> np.ndarray:
        """The CQT of the last few hops, in dBFS: three bins a semitone, from a third of one under A0."""
        return self._setup.frames.spectrum_db()

    @property
    def probabilities(self) -> KeyProbabilities:
        """Of the newest frame, for each of the 88 keys from A0, before any range or transposition."""
        outputs = self._outputs
        logits = (
            np.full((2, KEYS), -np.inf) if outputs is None else np.array([outputs.onset_logit, outputs.frame_logit])
        )
        return KeyProbabilities(*sigmoid(logits))

    @property
    def strike_levels_db(self) -> list[tuple[float, float]]:
        """The time and the level of each of the last 200 strikes, before the gain. They are for ``touch_db``."""
        return list(self._decoder.velocity.levels_db)

    @property
    def gated_s(self) -> float:
        """When the gate last held a note back, in the stream's time. Minus infinity if it never has."""
        return self._decoder.gated_s

    @property
    def time_s(self) -> float:
        """How much of the stream has gone by."""
        return (self._samples_done + self._pending_samples) / self.sample_rate

    @property
    def samples_wanted(self) -> int:
        """How many more ``process`` needs before it can hear anything new: a hop at most."""
        return self._due - self._pending_samples

    def process(self, samples: npt.ArrayLike) -> list[mido.Message]:
        """Feed samples, any number at a time: floats or integers, as (n,) or as (n, channels).

        Of several channels, the one that holds the piano is heard.
        Returns the note-ons, note-offs and pedal changes that they settle. Each message's ``time`` is the event's
        estimated time in the stream, in seconds; a note-on is dated back to its strike.
        """
        block = as_floats(samples)
        block = block[:, None] if block.ndim == 1 else block
        messages = [] if self._setup is self._wanted else self._adopt(self._wanted)
        if not len(block):
            return messages
        if block.shape[1] != self._pending[0].shape[1]:
            self._pending = [np.concatenate(self._pending)[:, [self._picker.channel] * block.shape[1]]]
            self._picker = ChannelPicker(block.shape[1])
        if self._pending_samples + len(block) < self._due:  # small blocks only wait, so that they cost little
            self._pending.append(block.copy())
            self._pending_samples += len(block)
            return messages
        audio = sanitise(np.concatenate([*self._pending, block])).astype(np.float32, copy=False)
        while len(audio) >= self._due:
            if self._due < self.hop_samples:
                messages += self._take_half_hop(audio[: self._due, self._picker.channel] * self._setup.options.gain)
            else:
                messages += self._take_hop(self._picker.pick(audio[: self._due]) * self._setup.options.gain)
                audio = audio[self.hop_samples :]
        self._pending, self._pending_samples = [audio.copy()], len(audio)
        return messages

    def skip(self, samples: int) -> None:
        """Move the clock over audio that was lost, so that later times stay true."""
        require_range("the number of samples to skip", samples, 0, 2**62)
        self._samples_done += int(samples)

    def flush(self) -> list[mido.Message]:
        """The messages that end whatever still sounds, and lift the pedal. The stream may go on afterwards."""
        return self._messages(self._decoder.release_all(self.time_s))

    def _open_frames(self, model: LiveModel, tuning_hz: float) -> FrameSource:
        return NetworkFrames(model, self.sample_rate, tuning_hz)

    def _take_hop(self, samples: np.ndarray) -> list[mido.Message]:
        self._recent.append(samples)
        self._samples_done += len(samples)
        self.hops += 1
        messages = self._decode(self._setup.frames.hop(samples), self._samples_done)
        if self._decoder.wants_half_hop:
            self._due = self._half_hop_samples
        return messages

    def _take_half_hop(self, samples: np.ndarray) -> list[mido.Message]:
        self._due = self.hop_samples
        return self._decode(self._setup.frames.half_hop(samples), self._samples_done + len(samples))

    def _decode(self, outputs: FrameOutputs, position: int) -> list[mido.Message]:
        self._outputs = outputs
        return self._messages(self._decoder.step(outputs, position / self.sample_rate, self._gated))

    def _gated(self) -> bool:
        gate_db = self._setup.options.gate_db
        if gate_db <= OPEN_GATE_DB:
            return False
        return bool(np.ptp(self._recent) / 2 < 10 ** (gate_db / 20))

    def _adopt(self, setup: _Setup) -> list[mido.Message]:
        old, new = self._setup.options, setup.options
        if (old.transpose, old.midi_channel) != (new.transpose, new.midi_channel):
            self._remapped_s, moved = self.time_s, self._sent
        else:
            moved = {key for key in self._sent if _target(new, key) is None}
        endings = self._messages([KeyEvent(self.time_s, key, 0) for key in sorted(moved)])
        if setup.frames is not self._setup.frames:
            setup.frames.follow(self._setup.frames)
        if setup.model is not self._setup.model:
            self._decoder.change_model(setup.model.decoder)
        self._setup, self._due = setup, self.hop_samples
        self._decoder.options = new
        return endings

    def _messages(self, events: list[KeyEvent]) -> list[mido.Message]:
        options = self._setup.options
        messages = []
        for time_s, key, velocity in events:
            if (note := _target(options, key)) is None or not (velocity or key in self._sent):
                continue
            self._sent ^= {key}
            value = velocity and options.velocity_for(velocity)
            time_s = max(time_s, self._remapped_s)  # never before the end of the key that had this note
            messages.append(message_for((options.midi_channel - 1, note), value, time_s))
        return messages
