"""A note and the sustain pedal alike: each is a voice on its channel, which one message starts and another ends."""

import mido

from rtamt.notes import SUSTAIN_CONTROL

PEDAL = -1

Voice = tuple[int, int]  # the channel, and the note or PEDAL


def voice_of(message: mido.Message) -> Voice:
    return message.channel, PEDAL if message.is_cc(SUSTAIN_CONTROL) else message.note


def force_of(message: mido.Message) -> int:
    """A note's velocity or the pedal's value. 0 ends the voice."""
    return message.value if message.is_cc(SUSTAIN_CONTROL) else message.velocity


def message_for(voice: Voice, force: int, time_s: float) -> mido.Message:
    channel, note = voice
    if note == PEDAL:
        return mido.Message("control_change", channel=channel, control=SUSTAIN_CONTROL, value=force, time=time_s)
    return mido.Message("note_on" if force else "note_off", channel=channel, note=note, velocity=force, time=time_s)
