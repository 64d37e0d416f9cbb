"""The live signal path in one object, with no devices, threads or files: samples in, MIDI messages out."""
