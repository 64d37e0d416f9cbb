"""Real-time piano transcription: audio in, MIDI out."""

import importlib
from typing import TYPE_CHECKING, Any

from rtamt.errors import RtamtError

if TYPE_CHECKING:
    from rtamt.engine.transcriber import StreamingTranscriber
    from rtamt.live.ports import open_port
    from rtamt.offline.transcription import Transcription, transcribe

__all__ = ["RtamtError", "StreamingTranscriber", "Transcription", "open_port", "transcribe"]
_HOMES = {
    "StreamingTranscriber": "rtamt.engine.transcriber",
    "Transcription": "rtamt.offline.transcription",
    "open_port": "rtamt.live.ports",
    "transcribe": "rtamt.offline.transcription",
}


def __getattr__(name: str) -> Any:
    """Import on first use, because JAX takes a second that ``rtamt --help`` should not."""
    if name not in _HOMES:
        raise AttributeError(f"module 'rtamt' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
