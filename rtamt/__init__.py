"""Real-time piano transcription: audio in, MIDI out."""

from typing import TYPE_CHECKING, Any

from rtamt.errors import RtamtError

if TYPE_CHECKING:
    from rtamt.engine import StreamingTranscriber

__all__ = ["RtamtError", "StreamingTranscriber"]


def __getattr__(name: str) -> Any:
    """Import the engine on first use, because JAX takes a second that ``rtamt --help`` should not."""
    if name == "StreamingTranscriber":
        from rtamt.engine import StreamingTranscriber

        return StreamingTranscriber
    raise AttributeError(f"module 'rtamt' has no attribute '{name}'")
