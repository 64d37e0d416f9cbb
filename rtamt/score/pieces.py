"""Splitting a recording at its long pauses."""

import itertools

import numpy as np

from rtamt.notes import Performance

_BREATH_S = 1.5  # of silence, around a group of notes
_PAUSE_S = 5.0  # between two pieces
_LONGEST_RING_S = 5.0  # a chord that is left to die away is part of the pause after this long
_FEWEST_NOTES = 12  # in a group that is surely music
_FAINT = 0.75  # of the music's median velocity


def split_pieces(performance: Performance) -> tuple[list[Performance], np.ndarray]:
    """The pieces, and the stray notes in the pauses around them, such as talk leaves in a transcription.

    A few notes in a pause that are as loud as the music stay, with the piece that is nearer.
    """
    notes = performance.notes
    onset_s = notes["onset_s"]
    silent_s = np.maximum.accumulate(np.minimum(performance.sustained()["offset_s"], onset_s + _LONGEST_RING_S))
    groups = np.split(np.arange(len(notes)), np.flatnonzero(onset_s[1:] - silent_s[:-1] > _BREATH_S) + 1)
    is_stray = np.zeros(len(notes), bool)
    if music := [group for group in groups if len(group) >= _FEWEST_NOTES]:
        faint = _FAINT * np.median(notes["velocity"][np.concatenate(music)])
        for group in (each for each in groups if len(each) < _FEWEST_NOTES):
            is_stray[group] = np.median(notes["velocity"][group]) < faint

    cuts = []
    for before, after in itertools.pairwise(music):
        between = np.arange(before[-1], after[0] + 1)
        kept = between[~is_stray[between]]
        silences_s = onset_s[kept[1:]] - silent_s[kept[:-1]]
        if silences_s[silences_s > _BREATH_S].sum() >= _PAUSE_S:
            cuts.append(kept[1 + silences_s.argmax()])
        else:
            is_stray[between] = False
    pieces = []
    for piece in np.split(np.arange(len(notes)), cuts):
        own, pedal_s = notes[piece[~is_stray[piece]]], performance.pedal_s
        if len(own):
            pedal_s = pedal_s[(pedal_s[:, 1] > own["onset_s"][0]) & (pedal_s[:, 0] < own["offset_s"].max())]
        pieces.append(Performance(own, pedal_s))
    return pieces, notes[is_stray]
