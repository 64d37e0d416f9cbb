"""Running a model over a recording, a part at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rtamt.decoding.offline import decode
from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.midi.reader import from_messages
from rtamt.models.weights import FileModel, LiveModel
from rtamt.notes import Performance
from rtamt.offline.recording import SAMPLE_RATE, Recording
from rtamt.offline.segments import gather_evidence

_LIVE_TAIL_S = 0.1

Progress = Callable[[float], object]
"""Called with the share of the recording that has been done."""


def both_ways(
    model: FileModel, recording: Recording, sensitivity: float, tuning_hz: float, progress: Progress
) -> Performance:
    evidence = gather_evidence(model, recording.mono(SAMPLE_RATE), recording.duration_s, tuning_hz, progress)
    return decode(evidence, model.decoder, sensitivity)


def as_if_live(
    model: LiveModel, recording: Recording, sensitivity: float, tuning_hz: float, progress: Progress
) -> Performance:
    engine = StreamingTranscriber(SAMPLE_RATE, model, sensitivity=sensitivity, tuning_hz=tuning_hz, pedal=True)

    def messages() -> Iterator[Any]:
        for second, block in enumerate(recording.mono(SAMPLE_RATE)):
            progress(min(1, second / recording.duration_s))
            yield from engine.process(block)
        yield from engine.process(np.zeros(round(_LIVE_TAIL_S * SAMPLE_RATE)))
        yield from engine.flush()

    heard = from_messages((min(message.time, recording.duration_s), message) for message in messages())
    notes, pedal_s = heard.notes, heard.pedal_s
    return Performance(notes[notes["onset_s"] < notes["offset_s"]], pedal_s[pedal_s[:, 0] < pedal_s[:, 1]])
