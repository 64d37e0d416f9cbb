"""Learning the room's noise for the gate, and the player's touch for the scale of velocity."""

from statistics import median

import numpy as np

from rtamt.engine.transcriber import StreamingTranscriber
from rtamt.errors import RtamtError
from rtamt.monitor.view import View, decibels
from rtamt.options import LEAST_TOUCH_SPAN_DB

LEARNING_S = 3.0
LEAST_STRIKES = 8
GATE_MARGIN_DB = 6
_LOUDEST_ROOM_DB = -30


def room_db(view: View, engine: StreamingTranscriber) -> float:
    """The level of the last ``LEARNING_S``, before the gain. One knock or cough in them does not count."""
    audio = view.last_audio(LEARNING_S)
    if len(audio) < engine.sample_rate:
        raise RtamtError("no audio has come in to learn from")
    # The engine knows of strikes that were never sent: those outside the range, and those that the gate held back.
    heard_s = max(view.sounded_s, engine.gated_s, *(time_s for time_s, _ in engine.strike_levels_db))
    if engine.time_s - heard_s < LEARNING_S:
        raise RtamtError("notes were heard, so the gate is unchanged: let the piano fall silent, and try again")
    level_db = decibels(np.percentile([np.ptp(part) / 2 for part in np.array_split(audio, 40)], 85))
    if level_db > _LOUDEST_ROOM_DB:
        raise RtamtError(f"that was too loud for a quiet room ({level_db:.0f} dBFS), so the gate is unchanged")
    return level_db


def touch_db(engine: StreamingTranscriber, soft_from_s: float, loud_from_s: float) -> tuple[float, float]:
    """The median strike of the soft playing, and of the loud playing that followed it."""
    strikes = engine.strike_levels_db
    soft = [level_db for time_s, level_db in strikes if soft_from_s <= time_s < loud_from_s]
    loud = [level_db for time_s, level_db in strikes if loud_from_s <= time_s]
    if min(len(soft), len(loud)) < LEAST_STRIKES:
        raise RtamtError(f"that was too few notes to learn from: play {LEAST_STRIKES} or more of each kind")
    soft_db, loud_db = round(float(median(soft)), 1), round(float(median(loud)), 1)
    if loud_db - soft_db < LEAST_TOUCH_SPAN_DB:
        raise RtamtError("the loud playing was not much louder than the soft, so nothing changed: try more contrast")
    return soft_db, loud_db
