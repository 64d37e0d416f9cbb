"""Labelled audio from that data: music, a piano, other sounds, a room and a microphone."""
