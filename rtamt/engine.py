"""The live engine, with no devices, threads or files: samples in, MIDI messages out."""

import functools
import os

import jax
import jax.numpy as jnp
import mido
import numpy as np
import numpy.typing as npt

from rtamt import features, network
from rtamt.cqt import FilterBank, design_bank
from rtamt.decoder import KeyEvent, NoteDecoder
from rtamt.errors import RtamtError
from rtamt.options import NoteOptions, require_range
from rtamt.weights import LiveModel, Model, load_model

# JAX would otherwise take most of a GPU's memory, which the DAW beside us may need.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_LOUDEST_SAMPLE = 100.0  # 40 dB over full scale; far below what would overflow the filters' power

State = tuple[features.FrontEndState, network.LstmState]


@functools.partial(jax.jit, static_argnums=0)
def _step(
    settings: network.LstmSettings, params: network.Params, bank: FilterBank, state: State, hop: jax.Array
) -> tuple[State, jax.Array]:
    front_end, frame = features.extract(bank, state[0], hop[None, None])
    lstm, (beliefs, _) = network.run(settings, params, state[1], frame, network.all_keys(1))
    return (front_end, lstm), jnp.stack(beliefs)[:, 0, 0]


def sanitise(samples: np.ndarray) -> np.ndarray:
    """Silence what is not a number, so that one bad sample cannot poison a recursive state."""
    return np.where(np.abs(samples) <= _LOUDEST_SAMPLE, samples, 0)


class StreamingTranscriber:
    """Turns a stream of piano audio into MIDI messages. It is compiled when the constructor returns.

    Args:
        sample_rate: in Hz, from 8,000 to 192,000. The audio is analysed at this rate, not resampled.
        model: a shipped model's name, or the path of a weights file.
        sensitivity: from 0 to 1. Higher finds softer notes and finds them sooner, with more false ones.
        tuning_hz: the pitch of the piano's A4.
        note_range: the lowest and highest keys to report, as MIDI numbers before transposition.
        transpose: semitones added to each note. Notes that leave MIDI's range are dropped.
        midi_channel: from 1 to 16, as a DAW counts them.

    Raises:
        RtamtError: for a value out of range, or a model that cannot be read.
    """

    def __init__(
        self,
        sample_rate: float,
        model: str | os.PathLike[str] | Model = "lstm",
        *,
        sensitivity: float = NoteOptions.sensitivity,
        tuning_hz: float = NoteOptions.tuning_hz,
        note_range: tuple[int, int] = NoteOptions.note_range,
        transpose: int = NoteOptions.transpose,
        midi_channel: int = NoteOptions.midi_channel,
    ) -> None:
        require_range("the sample rate in Hz", sample_rate, 8000, 192000)
        self._options = NoteOptions(sensitivity, tuning_hz, note_range, transpose, midi_channel)
        model = model if isinstance(model, Model) else load_model(model)
        if not isinstance(model, LiveModel):
            raise RtamtError("a bilstm model listens to the future, so it cannot run live: use lstm")
        self.sample_rate = sample_rate
        self.hop_samples = model.front_end.hop_samples(sample_rate)
        self.backend = jax.default_backend()

        bank = design_bank(model.front_end, sample_rate, tuning_hz)
        self._step = functools.partial(_step, model.network, jax.device_put(model.params), bank)
        self._state = features.initial_state(bank, 1), network.initial_state(model.network, network.all_keys(1))
        self._decoder = NoteDecoder(model.decoder, sensitivity)
        self._pending = np.zeros(0, np.float32)
        self._samples_done = 0
        silence = np.zeros(self.hop_samples, np.float32)
        jax.block_until_ready(self._step(self._step(self._state, silence)[0], silence))

    @property
    def time_s(self) -> float:
        """How much of the stream has gone by."""
        return (self._samples_done + len(self._pending)) / self.sample_rate

    def process(self, samples: npt.ArrayLike) -> list[mido.Message]:
        """Feed mono float samples (full scale is 1), any number at a time.

        Returns the note-ons and note-offs that they settle. Each message's ``time`` is the event's
        estimated time in the stream, in seconds; a note-on is dated back to its strike.
        """
        samples = np.asarray(samples)
        if samples.ndim != 1 or (samples.size and samples.dtype.kind != "f"):
            raise RtamtError(f"samples must be mono floats from -1 to 1, not {samples.dtype} of shape {samples.shape}")
        audio = np.concatenate([self._pending, sanitise(samples)], dtype=np.float32)
        whole = len(audio) - len(audio) % self.hop_samples
        self._pending = audio[whole:].copy()
        events = []
        for hop in audio[:whole].reshape(-1, self.hop_samples):
            self._state, beliefs = self._step(self._state, hop)
            self._samples_done += self.hop_samples
            events += self._decoder.step(network.Beliefs(*np.asarray(beliefs)), self._samples_done / self.sample_rate)
        return self._messages(events)

    def skip(self, samples: int) -> None:
        """Move the clock over audio that was lost, so that later times stay true."""
        self._samples_done += samples

    def flush(self) -> list[mido.Message]:
        """The note-offs for whatever still sounds. The stream may go on afterwards."""
        return self._messages(self._decoder.release_all(self.time_s))

    def _messages(self, events: list[KeyEvent]) -> list[mido.Message]:
        channel = self._options.midi_channel - 1
        return [
            mido.Message(
                "note_on" if velocity else "note_off", channel=channel, note=note, velocity=velocity, time=time_s
            )
            for time_s, key, velocity in events
            if (note := self._options.note_for(key)) is not None
        ]
