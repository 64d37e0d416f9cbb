"""MIDI messages, and reading and writing MIDI files."""
