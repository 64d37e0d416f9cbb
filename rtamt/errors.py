"""The one exception that rtamt raises for a cause its user can mend."""


class RtamtError(Exception):
    """A bad argument, file or device. The message is one line that names the cause."""


def printable(text: str) -> str:
    """Spell out line breaks and terminal escapes, so that a file's or a device's name stays text."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    """``1 note``, or ``1,200 notes``."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
