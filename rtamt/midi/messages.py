"""A note and the sustain pedal alike: each is a voice on its channel, which one message starts and another ends."""

import mido

from rtamt.notes import PEDAL

SUSTAIN_CONTROL = 64

Voice = tuple[int, int]  # the channel, and the note or PEDAL


def voice_of(message: mido.Message) -> Voice:
    return message.channel, PEDAL if message.is_cc(SUSTAIN_CONTROL) else message.note


def value_of(message: mido.Message) -> int:
    """A note's velocity or the pedal's value. 0 ends the voice."""
    return message.value if message.is_cc(SUSTAIN_CONTROL) else message.velocity


def message_for(voice: Voice, value: int, time_s: float) -> mido.Message:
    channel, note = voice
    if note == PEDAL:
        return mido.Message("control_change", channel=channel, control=SUSTAIN_CONTROL, value=value, time=time_s)
    return mido.Message("note_on" if value else "note_off", channel=channel, note=note, velocity=value, time=time_s)


class ActiveVoices(dict[Voice, mido.Message]):
    """The voices that have started and not ended, each with the message that started it."""

    def admit(self, message: mido.Message) -> bool:
        """Keep account of a message. False for the end of a voice that is not active, which should go no further."""
        if value_of(message):
            self[voice_of(message)] = message
            return True
        return self.pop(voice_of(message), None) is not None

    def endings(self, now_s: float) -> list[mido.Message]:
        """The messages that would end them all."""
        return [message_for(voice, 0, max(now_s, start.time)) for voice, start in self.items()]
