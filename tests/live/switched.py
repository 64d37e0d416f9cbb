"""``python -m tests.live.switched``: a scripted run that evaluates each line of stdin, and prints what came of it.

It is a process of its own because PortAudio and the rig's JACK client hang in one.
"""

import os
import sys
import threading
from pathlib import Path

from rtamt import RtamtError
from rtamt.live import session
from rtamt.live.sources import Silence
from rtamt.live.switcher import DeviceSwitcher
from tests.live.rig import RATE, worker_for
from tests.scripted import install

install(setattr)
worker = worker_for(Silence(RATE), Path(sys.argv[1]), pedal=True)
worker.router.output.switch(None)
switcher = DeviceSwitcher(worker, midi_system="jack")


def obey():
    for line in sys.stdin:
        try:
            print(eval(line), flush=True)
        except RtamtError as error:
            print(error, flush=True)
    worker.stopping = True


worker.source.start()
threading.Thread(target=obey).start()
session.run(worker, switcher)
session.close_devices(worker)
os._exit(0)
