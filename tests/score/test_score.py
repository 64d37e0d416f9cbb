"""From notes in seconds to bars."""

import io
from fractions import Fraction
from xml.etree import ElementTree

import mido
import music21
import numpy as np
import pytest

from rtamt import RtamtError
from rtamt.midi.reader import from_midi
from rtamt.notes import Performance, note_array
from rtamt.score.arrange import notate
from rtamt.score.keys import Key, parse_key
from rtamt.score.musicxml import as_musicxml
from rtamt.score.options import ScoreOptions
from rtamt.score.quantised_midi import as_quantised_midi
from tests.helpers import assert_every_note_ends

# A waltz in D minor, with a pickup: (beat, length, pitch).
TUNE = [
    (-1, 1, 69),
    *((0, 2, 74), (2, 1, 77), (3, 1.5, 76), (4.5, 0.5, 74), (5, 1, 73)),
    *((6, 1, 74), (7, 1 / 3, 77), (7 + 1 / 3, 1 / 3, 79), (7 + 2 / 3, 1 / 3, 81), (8, 1, 77), (9, 4, 70)),
    *((13, 1, 67), (14, 1, 70), (15, 1, 69), (16, 0.5, 67), (16.5, 0.5, 65), (17, 1, 64)),
    *((18, 2, 64), (20, 1, 61), (21, 3, 62)),
]
HARMONY = [(38, 53, 57), (45, 52, 55), (38, 53, 57), (43, 50, 55), (43, 52, 55), (45, 53, 57), (33, 49, 55)]
BASS = [
    (3 * bar + beat, 0.9, pitch)
    for bar, (root, *chord) in enumerate(HARMONY)
    for beat, pitches in enumerate([[root], chord, chord])
    for pitch in pitches
] + [(21, 3, 38)]


def seconds(beat):
    """About 115 beats a minute, swaying by 12%."""
    return 2 + 0.52 * beat + 0.12 * np.sin(beat / 2)


def waltz(pedal=()):
    rng = np.random.default_rng(0)
    rows = [
        (seconds(at) + rng.normal(0, 0.01), seconds(at + size) - 0.03, pitch, 70) for at, size, pitch in TUNE + BASS
    ]
    return Performance(note_array(rows), seconds(np.array(pedal, float).reshape(-1, 2)))


def parsed(score):
    """As music21 reads it, once every bar has been seen to add up and every note to be there."""
    xml = as_musicxml(score, "title")
    for number, measure in enumerate(ElementTree.fromstring(xml).iter("measure")):
        totals = {}
        for note in measure.iter("note"):
            if note.find("chord") is None:
                totals[note.findtext("voice")] = totals.get(note.findtext("voice"), 0) + int(
                    note.findtext("duration", "0")
                )
        beats = score.metre.beats - score.opening * (number == 0)
        assert set(totals.values()) == {192 * beats * score.metre.beat}
    read = music21.converter.parseData(xml.decode(), format="musicxml")
    for measure in read.recurse().getElementsByClass("Measure"):
        assert Fraction(measure.duration.quarterLength + measure.paddingLeft).limit_denominator(999) == score.metre.bar
    heads = [head for each in read.recurse().notes for head in (each.notes if each.isChord else [each])]
    struck = [head.pitch.midi for head in heads if head.tie is None or head.tie.type == "start"]
    assert sorted(struck) == sorted(score.notes["pitch"])
    return read


def test_a_waltz_with_rubato_comes_back_as_it_was_written():
    score = notate(waltz(), ScoreOptions())
    assert (str(score.metre), str(score.key), score.opening, score.bars) == ("3/4", "D minor", 2, 9)
    assert score.tempo_bpm == pytest.approx(115, abs=6)
    right, left = (part.stripTies().flatten().notes for part in parsed(score).parts)
    written = [(float(note.offset) - 1, float(note.quarterLength), note.pitch.midi) for note in right]
    np.testing.assert_allclose(written, TUNE, atol=1e-6)
    assert sum(len(each.pitches) for each in left) == len(BASS)
    assert {note.name for note in right if note.pitch.alter} == {"C#", "B-"}


def test_each_guess_can_be_overridden():
    score = notate(waltz(), ScoreOptions(tempo_bpm=58, meter="2/2", key="f#m", grid="8"))
    assert (str(score.metre), score.key, "guessed" in str(score)) == ("2/2", Key(3, True), False)
    assert np.median(np.diff(score.beats_s)) == pytest.approx(60 / 58, rel=0.15)
    assert all(each.offset % 0.5 == 0 for each in parsed(score).flatten().notes)


@pytest.mark.parametrize("live", [False, True])
def test_pedalled_notes_keep_their_musical_length_and_get_pedal_marks(live):
    figures = [[48, 55, 60, 64, 67, 72, 76, 79], [43, 50, 59, 62, 67, 71, 74, 79]] * 2
    rows = [(1 + 0.3 * at, 1.3 + 0.3 * at, pitch, 70) for at, pitch in enumerate(np.ravel(figures))]
    played = Performance(note_array(rows), np.array([[1.1, 3.4]]) + 2.4 * np.arange(4)[:, None])
    score = notate(Performance(played.sustained()) if live else played, ScoreOptions(100, "4/4"))
    assert score.pedal == [(4 * bar, 4 * bar + 4) for bar in range(4)]
    assert len(parsed(score).flatten().notes) <= len(rows) + 8
    assert as_musicxml(score, "").count(b'<pedal type="change"') == 3


@pytest.mark.parametrize("seed", range(14))
def test_whatever_is_played_every_bar_adds_up_and_no_note_is_lost(seed):
    rng = np.random.default_rng(seed)
    count = [1, 2, 60, 150][min(seed, 2 + seed % 2)]
    onset_s = np.cumsum(rng.choice([0, 0.01, 0.05, 0.11, 0.3, 0.5, 4], count, p=[0.2, 0.1, 0.15, 0.2, 0.2, 0.13, 0.02]))
    pitch = rng.integers(*[(21, 109), (59, 63), (0, 128)][seed % 3], count)
    notes = note_array(
        zip(onset_s, onset_s + rng.exponential(0.8, count), pitch, rng.integers(1, 128, count), strict=True)
    )
    pedal_s = np.sort(rng.uniform(0, onset_s[-1] + 1, 2 * (seed % 5))).reshape(-1, 2)
    meter = [None, "6/8", "5/4", "3/8", "2/2", "12/16", "1/4"][seed % 7]
    options = ScoreOptions(
        [None, 20, 400, 90][seed % 4], meter, [None, "Cb", "A#m"][seed % 3], [None, "4", None, "8t", None][seed % 5]
    )
    score = notate(Performance(notes, pedal_s), options)
    parsed(score)
    midi = mido.MidiFile(file=io.BytesIO(as_quantised_midi(score, 1)))
    assert sum(message.type == "note_on" for message in midi) == count


def test_quantised_midi_has_its_bars_on_the_grid_and_its_notes_where_they_were_played():
    played = waltz(pedal=[(21.1, 23.9)])
    midi = mido.MidiFile(file=io.BytesIO(as_quantised_midi(notate(played, ScoreOptions()), 3)))
    assert_every_note_ends(midi)
    assert (midi.tracks[0][1].numerator, midi.tracks[0][2].key) == (3, "Dm")
    ticks = np.cumsum([message.time for message in midi.tracks[1]])[[each.type == "note_on" for each in midi.tracks[1]]]
    np.testing.assert_allclose(ticks / midi.ticks_per_beat, [at + 3 * round(ticks[1] / 2880) for at, _, _ in TUNE])
    saved, true = (np.sort(each.notes, order=["pitch", "onset_s"]) for each in (from_midi(midi), played))
    np.testing.assert_allclose(saved["onset_s"], true["onset_s"], atol=0.04)
    assert len(from_midi(midi).pedal_s) == 1


def test_a_long_pause_is_one_long_rest():
    rows = [(a + pause, b + pause, *rest) for pause in (0, 60) for a, b, *rest in waltz().notes.tolist()]
    score = notate(Performance(note_array(rows)), ScoreOptions())
    parsed(score)
    (rest,) = ElementTree.fromstring(as_musicxml(score, "")).iter("multiple-rest")
    assert int(rest.text) >= score.bars - 22 > 20


def test_silence_gives_an_empty_score_and_hours_are_refused():
    assert not parsed(notate(Performance(note_array([])), ScoreOptions())).flatten().notes
    with pytest.raises(RtamtError, match="2 hours"):
        notate(Performance(note_array([(0, 1, 60, 64), (1e6, 1e6 + 1, 60, 64)])), ScoreOptions())


def test_keys_as_people_write_them():
    names = ["C", "Bb", "bb", "Bbm", "bm", "F# minor", "E♭ Major", "A-flat", "c sharp min"]
    assert [parse_key(name).fifths for name in names] == [0, -2, -2, -5, 2, 3, -3, -4, 4]
    for options in ({"key": "H"}, {"key": "D#"}, {"meter": "3/5"}, {"meter": "0/4"}, {"grid": "12"}, {"tempo_bpm": 0}):
        with pytest.raises(RtamtError):
            ScoreOptions(**options)
