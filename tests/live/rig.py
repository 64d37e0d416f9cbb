"""A run in this process: a source that the test fills, and a port that is a list."""

from rtamt import StreamingTranscriber
from rtamt.live.output import PortOutput
from rtamt.live.recorder import TakeRecorder
from rtamt.live.router import MidiRouter
from rtamt.live.sources import Source
from rtamt.live.take import Take
from rtamt.live.worker import Worker

RATE = 16000


class Filled(Source):
    silence_hint = "check the microphone"

    def __init__(self, audio, ended=True, rate=RATE):
        super().__init__("test", rate, 1)
        self.ring.write(audio[:, None])
        self.ended = ended

    def start(self):
        pass

    close = start


class Port:
    description = "a list"
    died = False

    def __init__(self):
        self.sent = []
        self.send = self.sent.append


def router_for(take=None):
    router = MidiRouter(PortOutput(Port()))
    if take:
        router.start_recording(TakeRecorder(Take(take)))
    return router


def worker_for(source, take=None, **options):
    return Worker(source, StreamingTranscriber(RATE, **options), router_for(take), None)
