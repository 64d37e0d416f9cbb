"""Basic Pitch and Transkun, from their makers' packages, in an environment of their own."""

import json
import subprocess
import sys
from pathlib import Path

from rtamt.errors import RtamtError

# Their own requirements would bring TensorFlow, and much that only their training needs.
_WITHOUT_REQUIREMENTS = ("basic-pitch==0.4.0", "transkun==2.0.1", "torchaudio==2.11.*")
_IMPORTED = (
    *("librosa", "mir_eval", "onnxruntime", "pretty_midi", "resampy"),
    *("moduleconf", "ncls", "pydub", "setuptools<81", "soxr", "torch==2.13.0"),
)
_PROGRAM = Path(__file__).with_name("peer_program.py")


class Peers:
    """The environment in ``folder``, which is built on first use."""

    def __init__(self, folder: Path) -> None:
        self._python = folder.absolute() / "bin" / "python"
        ready = folder / "rtamt-peers"
        if not ready.exists():
            print(f"Installing the peers in {folder}.", file=sys.stderr)
            self._run(sys.executable, "-m", "venv", folder)
            self._run(self._python, "-m", "pip", "install", *_IMPORTED)
            self._run(self._python, "-m", "pip", "install", "--no-deps", *_WITHOUT_REQUIREMENTS)
            ready.touch()

    @staticmethod
    def _run(*command: str | Path) -> str:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RtamtError(f"the peers' environment failed: {result.stderr.strip().rpartition(chr(10))[2]}")
        return result.stdout

    def command(self, *arguments: str | Path) -> list[str | Path]:
        """Isolated, so that this folder's modules cannot stand in for theirs."""
        return [self._python, "-I", _PROGRAM, *arguments]

    def versions(self) -> dict[str, str]:
        return json.loads(self._run(*self.command("versions")))

    def basic_pitch_windows_s(self) -> list[float]:
        return json.loads(self._run(*self.command("windows")).splitlines()[-1])
