"""A real PipeWire server with no sound card, whose default input hears what is played on its default output."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bench.rigs.jack_server import wait_until
from rtamt.errors import RtamtError

_SINK = "piano"
_PLAYER = (
    "import sys, sounddevice, soundfile; sounddevice.play(*soundfile.read(sys.argv[1]), latency=0.5, blocking=True)"
)
_LOG = "pipewire.log"
_FIRST_QUANTUM = 1024
_PLUGIN = "usr/lib/*/alsa-lib/libasound_module_pcm_pipewire.so"


def _alsa_config() -> str:
    """Installing pipewire-alsa would change the machine's default device, so ``make dev`` only unpacks it."""
    plugins = [*Path(sys.prefix, "pipewire-alsa").glob(_PLUGIN), *Path("/").glob(_PLUGIN)]
    if not plugins:
        raise RtamtError("ALSA's plugin for PipeWire is missing: run `make dev`")
    devices = "".join(f"pcm.{name} {{ type pipewire }}\n" for name in ("pipewire", "default"))
    return f'pcm_type.pipewire {{ lib "{plugins[0]}" }}\n{devices}'


class PipeWire:
    def __init__(self, environment: dict[str, str], first_rate: int) -> None:
        self.environment, self._first_rate = environment, first_rate

    def ask(self, *command: str | Path) -> str:
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=120).stdout

    def play(self, path: Path) -> None:
        """From a deep buffer. pw-play has none, and breaks up on a busy machine."""
        self.ask(sys.executable, "-c", _PLAYER, path)

    def quantum_and_rate(self) -> tuple[int, int]:
        """Of the graph, by the last changes that the server logged."""
        log = Path(self.environment["XDG_RUNTIME_DIR"], _LOG).read_text()
        changes = dict(re.findall(rf"\({_SINK}-\d+\).* new (quantum|rate):\d+->(\d+)", log))
        return int(changes.get("quantum", _FIRST_QUANTUM)), int(changes.get("rate", self._first_rate))


@contextmanager
def pipewire(sample_rate: int = 48000) -> Iterator[PipeWire]:
    with tempfile.TemporaryDirectory(prefix="rtamt-") as folder, ExitStack() as stack:
        Path(folder, "alsa.conf").write_text(_alsa_config())
        private = dict.fromkeys(
            ("XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "PIPEWIRE_RUNTIME_DIR"), folder
        )
        private |= {"ALSA_CONFIG_PATH": f"{folder}/alsa.conf", "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus"}
        private |= {"JACK_DEFAULT_SERVER": "rtamt-absent", "JACK_NO_START_SERVER": "1"}
        server = PipeWire({**os.environ, **private}, sample_rate)

        def start(*command: str) -> None:
            quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(stack.enter_context(subprocess.Popen(command, env=server.environment, **quiet)).terminate)

        start("dbus-daemon", "--session", "--nofork", f"--address={private['DBUS_SESSION_BUS_ADDRESS']}")
        start("env", "PIPEWIRE_DEBUG=3", f"PIPEWIRE_LOG={folder}/{_LOG}", "pipewire")
        wait_until(lambda: all(Path(folder, name).exists() for name in ("bus", "pipewire-0")), "PipeWire")
        start("wireplumber")
        # In a virtual machine the least quantum is 1024, which would hide what a client asks for.
        for key, value in (("min-quantum", 32), ("rate", sample_rate), ("allowed-rates", "[ 44100, 48000, 96000 ]")):
            server.ask("pw-metadata", "-n", "settings", "0", f"clock.{key}", str(value))
        sink = f"factory.name=support.null-audio-sink node.name={_SINK} media.class=Audio/Sink priority.session=9999"
        server.ask("pw-cli", "create-node", "adapter", f"{{ {sink} object.linger=true audio.position=[FL,FR] }}")
        wait_until(lambda: "default.audio.source" in server.ask("pw-metadata"), "PipeWire's default input")
        yield server
