"""From notes in seconds to bars."""

import io

import mido
import numpy as np
import pytest

from rtamt import RtamtError
from rtamt.midi.reader import from_midi
from rtamt.notes import Performance, note_array
from rtamt.score.arrange import notate
from rtamt.score.keys import Key, parse_key
from rtamt.score.options import ScoreOptions
from rtamt.score.quantised_midi import as_quantised_midi
from tests.helpers import assert_every_note_ends
from tests.score.music import BASS, MINUET, ODE, TUNE, joined, page, parsed, play, seconds, waltz


def quantised(score, channel=1):
    return mido.MidiFile(file=io.BytesIO(as_quantised_midi(score, channel)))


def starts(piece):
    """For each staff, the beat and pitch of every note."""
    return [
        sorted(
            (chord.start, piece.notes["pitch"][index]) for voice in staff for chord in voice for index in chord.notes
        )
        for staff in piece.staves
    ]


def as_written(hands):
    return [sorted((at, pitch) for at, _, pitch in hand) for hand in hands]


def test_a_waltz_with_rubato_comes_back_as_it_was_written():
    score = notate(waltz(), ScoreOptions())
    assert (str(score.metre), str(score.key), score.pieces[0].opening, score.bars) == ("3/4", "D minor", 2, 9)
    assert score.tempo_bpm == pytest.approx(115, abs=6)
    right, left = (part.stripTies().flatten().notes for part in parsed(score).parts)
    written = [(float(note.offset) - 1, float(note.quarterLength), note.pitch.midi) for note in right]
    np.testing.assert_allclose(written, TUNE, atol=1e-6)
    assert sum(len(each.pitches) for each in left) == len(BASS)
    assert {note.name for note in right if note.pitch.alter} == {"C#", "B-"}


def test_each_guess_can_be_overridden():
    score = notate(waltz(), ScoreOptions(tempo_bpm=58, meter="2/2", key="f#m", grid="8"))
    assert (str(score.metre), score.key, "guessed" in str(score)) == ("2/2", Key(3, True), False)
    assert np.median(np.diff(score.pieces[0].beats_s)) == pytest.approx(60 / 58, rel=0.15)
    assert all(each.offset % 0.5 == 0 for each in parsed(score).flatten().notes)


@pytest.mark.parametrize("live", [False, True])
def test_pedalled_notes_keep_their_musical_length_and_get_pedal_marks(live):
    figures = [[48, 55, 60, 64, 67, 72, 76, 79], [43, 50, 59, 62, 67, 71, 74, 79]] * 2
    rows = [(1 + 0.3 * at, 1.3 + 0.3 * at, pitch, 70) for at, pitch in enumerate(np.ravel(figures))]
    played = Performance(note_array(rows), np.array([[1.1, 3.4]]) + 2.4 * np.arange(4)[:, None])
    score = notate(Performance(played.sustained()) if live else played, ScoreOptions(100, "4/4"))
    assert score.pieces[0].pedal == [(4 * bar, 4 * bar + 4) for bar in range(4)]
    assert len(parsed(score).flatten().notes) <= len(rows) + 8
    assert [each.get("type") for each in page(score).iter("pedal")] == ["start", "stop"] * 4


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
    key, grid = [None, "Cb", "A#m"][seed % 3], [None, "4", None, "8t", None][seed % 5]
    pickup = [None, "1/3", None, 0.75, None, 7][seed % 6]
    score = notate(Performance(notes, pedal_s), ScoreOptions([None, 20, 400, 90][seed % 4], meter, key, grid, pickup))
    for number in range(len(score.pieces)):
        parsed(score, number)
    assert sum(len(piece.notes) for piece in score.pieces) + len(score.strays) == count
    midi = quantised(score)
    assert sum(message.type == "note_on" for message in midi) == count


def test_quantised_midi_has_its_bars_on_the_grid_and_its_notes_where_they_were_played():
    played = waltz(pedal=[(21.1, 23.9)])
    midi = quantised(notate(played, ScoreOptions()), 3)
    assert_every_note_ends(midi)
    assert (midi.tracks[0][1].numerator, midi.tracks[0][2].key) == (3, "Dm")
    ticks = np.cumsum([message.time for message in midi.tracks[1]])[[each.type == "note_on" for each in midi.tracks[1]]]
    np.testing.assert_allclose(ticks / midi.ticks_per_beat, [at + 3 * round(ticks[1] / 2880) for at, _, _ in TUNE])
    saved, true = (np.sort(each.notes, order=["pitch", "onset_s"]) for each in (from_midi(midi), played))
    np.testing.assert_allclose(saved["onset_s"], true["onset_s"], atol=0.04)
    assert len(from_midi(midi).pedal_s) == 1


@pytest.mark.parametrize(("meter", "clocks"), [("3/4", 24), ("3/8", 12), ("3/2", 48), ("9/8", 36)])
def test_a_daw_clicks_on_the_beat_of_the_metre(meter, clocks):
    assert quantised(notate(waltz(), ScoreOptions(115, meter))).tracks[0][1].clocks_per_click == clocks


@pytest.mark.parametrize(("at", "wait"), [(6, 1.3), (13, 1.3), (15.5, 1.3), (25, 0.6), (30, 2.5), (38, 4)])
def test_a_hesitation_in_the_minuet_moves_no_note_outside_its_bar(at, wait):
    score = notate(play([*MINUET[0], *MINUET[1]], lambda beat: 1 + 0.55 * (beat + wait * (beat >= at))), ScoreOptions())
    assert (str(score.metre), str(score.key)) == ("3/4", "G major")
    # A wait of most of a bar may be written as one, which leaves the later barlines where they belong.
    added = 3 * (score.bars - 16)
    assert added in ((0, 3) if wait > 2 else (0,))
    bar = (at - 0.1) // 3 * 3
    true = {(start + added * (start >= at), pitch) for hand in as_written(MINUET) for start, pitch in hand}
    found = {note for hand in starts(score.pieces[0]) for note in hand}
    assert all(bar <= start < bar + 3 + added for start, _ in true ^ found)


def test_the_melodys_low_notes_stay_in_the_right_hand():
    score = notate(play([row for hand in MINUET for row in hand if row[0] < 24]), ScoreOptions())
    assert starts(score.pieces[0]) == as_written([row for row in hand if row[0] < 24] for hand in MINUET)


@pytest.mark.parametrize("hands", [1, 2])
def test_a_beginners_tune_is_in_quarter_notes(hands):
    score = notate(play([row for hand in ODE[:hands] for row in hand], lambda beat: 1 + 0.6 * beat), ScoreOptions())
    assert (str(score.metre), score.tempo_bpm) == ("4/4", pytest.approx(100, abs=3))
    assert starts(score.pieces[0])[:hands] == as_written(ODE[:hands])


@pytest.mark.parametrize(("pickup", "opening"), [(0, 0), (2, 1), ("1/2", 2.5), (2.5, 0.5)])
def test_a_given_pickup_moves_every_barline(pickup, opening):
    (piece,) = (score := notate(waltz(), ScoreOptions(pickup=pickup))).pieces
    parsed(score)
    assert piece.opening == opening
    assert [at for at, _ in starts(piece)[1]] == [at + 1 + opening for at, _, _ in BASS]


@pytest.fixture(scope="module")
def lesson():
    talk = Performance(note_array((at, at + 0.15, 50 + at % 5, 30) for at in (1, 4, 28, 31, 34, 36)))
    return joined(
        talk, play(TUNE + BASS, lambda beat: 8 + seconds(beat)), play([*ODE[0], *ODE[1]], lambda at: 40 + 0.7 * at)
    )


def test_a_lesson_is_split_into_pieces_and_its_talk_stays_off_the_page(lesson):
    score = notate(lesson, ScoreOptions())
    assert [(str(each.metre), str(each.key), each.bars) for each in score.pieces] == [
        ("3/4", "D minor", 9),
        ("4/4", "C major", 8),
    ]
    assert [each.tempo_bpm for each in score.pieces] == pytest.approx([115, 86], rel=0.06)
    assert "2. From 0:40 to 1:03: 8 bars" in str(score).replace("0:39", "0:40")
    assert str(score).endswith("6 faint notes in the pauses left off the page")
    for number in range(2):
        parsed(score, number)


def test_a_lessons_quantised_midi_has_each_metre_and_stays_in_step_with_the_recording(lesson):
    midi = quantised(notate(lesson, ScoreOptions()))
    assert [each.numerator for each in midi.tracks[0] if each.type == "time_signature"] == [3, 4]
    saved, true = (np.sort(each.notes, order=["pitch", "onset_s"]) for each in (from_midi(midi), lesson))
    np.testing.assert_allclose(saved["onset_s"], true["onset_s"], atol=0.05)


def test_a_few_notes_that_were_really_played_are_kept_and_a_short_pause_splits_nothing():
    last_chord = play([(30, 3, 62), (30, 3, 50)])
    (piece,) = notate(joined(waltz(), last_chord), ScoreOptions()).pieces
    assert len(piece.notes) == len(TUNE + BASS) + 2
    assert len(notate(joined(waltz(), play(TUNE + BASS, lambda beat: 17 + seconds(beat))), ScoreOptions()).pieces) == 1


def test_a_lasting_change_of_key_gets_a_signature_and_a_passing_one_does_not():
    def keys(bars):
        rows = [*MINUET[0], *MINUET[1]]
        away = [(at + 48, size, pitch - 4) for at, size, pitch in rows if at < 3 * bars]
        back = [(at + 48 + 3 * bars, size, pitch) for at, size, pitch in rows]
        score = notate(play(rows + away + back), ScoreOptions(meter="3/4"))
        parsed(score)
        measures = enumerate(page(score).iter("measure"))
        return {bar: int(fifths) for bar, each in measures if (fifths := each.findtext("attributes/key/fifths"))}

    assert keys(16) == {0: 1, 16: -3, 32: 1}
    assert keys(4) == {0: 1}


def test_silence_gives_an_empty_score_and_hours_are_refused():
    assert not parsed(notate(Performance(note_array([])), ScoreOptions())).flatten().notes
    with pytest.raises(RtamtError, match="2 hours"):
        notate(Performance(note_array([(0, 1, 60, 64), (1e6, 1e6 + 1, 60, 64)])), ScoreOptions())


def test_keys_as_people_write_them():
    names = ["C", "Bb", "bb", "Bbm", "bm", "F# minor", "E♭ Major", "A-flat", "c sharp min"]
    assert [parse_key(name).fifths for name in names] == [0, -2, -2, -5, 2, 3, -3, -4, 4]
    bad = [{"key": "H"}, {"key": "D#"}, {"meter": "3/5"}, {"meter": "0/4"}, {"grid": "12"}, {"tempo_bpm": 0}]
    for options in (*bad, {"pickup": -1}, {"pickup": "1/0"}, {"pickup": float("nan")}, {"paper": "b9"}):
        with pytest.raises(RtamtError):
            ScoreOptions(**options)
