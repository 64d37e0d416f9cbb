"""Transcribing recordings: a first look at the file, the network's passes, and the outputs."""
