"""What each of the score's networks learns from a passage that the simulated player has played."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import PartitionSpec

from rtamt.atomic import write_atomically
from rtamt.networks.layers import Params
from rtamt.notes import Performance
from rtamt.score import features
from rtamt.score.networks import BEATS_S, METRES, STEPS, TICKS, Networks, Parts, Places
from train.loop.trainer import BATCH_AXIS, HELD_OUT_LOSS, TrainConfig
from train.notes.objective import optimiser
from train.score import corpus, player
from train.score.sections import LEFT, RIGHT, UNKNOWN, Section, Sign, home_staves

_binary, _choice = optax.sigmoid_binary_cross_entropy, optax.softmax_cross_entropy_with_integer_labels
_VALIDATION_BATCHES = 8


class _Untrained(Networks):
    """Makes each weight when it is first asked for."""

    def __init__(self, seed: int) -> None:
        super().__init__({}, jnp, jax.lax.scan)
        self._rng = np.random.default_rng(seed)

    def weight(self, name: str, shape: tuple[int, ...], scale: float) -> np.ndarray:
        return self.weights.setdefault(name, self._rng.normal(0, scale / shape[0] ** 0.5, shape).astype("f4"))


def save_weights(weights: Params, path: Path) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **{name: np.asarray(each, "f2") for name, each in weights.items()})
    write_atomically(path, buffer.getvalue())


def _padded(rows: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros((count, *rows.shape[1:]), "i4" if rows.dtype.kind == "i" else "f4")
    out[: len(rows)] = rows[:count]
    return out


class ScoreTask:
    """A batch is (steps, clips, ...) in every part."""

    openings = 0.3  # the share of passages that start with their section

    def __init__(self, sections: Sequence[Section], config: TrainConfig) -> None:
        held_out = [each for each in sections if corpus.is_held_out(each.work)]
        self._sections = [each for each in sections if not corpus.is_held_out(each.work)] or held_out
        self._odds = corpus.odds(self._sections)
        rng, held_out = np.random.default_rng(0), held_out or self._sections
        self._validation = [
            self._batch(rng, held_out, corpus.odds(held_out), config) for _ in range(_VALIDATION_BATCHES)
        ]
        untrained = _Untrained(config.seed)
        jax.eval_shape(lambda batch: self.figures(untrained, batch), self._validation[0])
        self.first_params: Params = untrained.weights
        self.optimiser = optimiser()
        self.identity: dict[str, Any] = {"number of notes": sum(len(each.notes) for each in sections)}
        self.batch_axes = PartitionSpec(None, BATCH_AXIS)
        self._figures = jax.jit(lambda params, batch: self.figures(Networks(params, jnp, jax.lax.scan), batch))

    def example(self, rng: np.random.Generator, section: Section, steps: int) -> Any:
        raise NotImplementedError

    def figures(self, networks: Networks, batch: Any) -> dict[str, jax.Array]:
        """The loss, under ``HELD_OUT_LOSS``, and whatever else is reported."""
        raise NotImplementedError

    def _play(self, rng: np.random.Generator, section: Section, onsets: int, *, as_written: bool) -> player.Played:
        section, is_simple = player.arranged(rng, section, as_written=as_written)
        starts = np.unique(section.notes["start"], return_index=True)[1]
        first = 0 if rng.random() < self.openings else starts[rng.integers(max(1, len(starts) - onsets))]
        played = player.play(rng, section, first, onsets, is_pupil=is_simple)
        shift = int(rng.integers(-3, 4))
        played.performance.notes["pitch"] += shift
        return played._replace(fifths=played.fifths + 7 * shift)

    def _batch(
        self, rng: np.random.Generator, sections: Sequence[Section], odds: np.ndarray, config: TrainConfig
    ) -> Any:
        examples = [
            self.example(rng, sections[each], config.frames) for each in rng.choice(len(odds), config.clips, p=odds)
        ]
        return jax.tree.map(lambda *parts: np.stack(parts, axis=1), *examples)

    def draw(self, rng: np.random.Generator, config: TrainConfig, step: int) -> Any:
        return self._batch(rng, self._sections, self._odds, config)

    def loss(self, params: Params, batch: Any) -> jax.Array:
        return self._figures(params, batch)[HELD_OUT_LOSS]

    def validate(self, params: Params) -> dict[str, float]:
        rows = [self._figures(params, batch) for batch in self._validation]
        return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}

    def save(self, params: Params, training: dict[str, Any], path: Path) -> None:
        save_weights(params, path)


class _Events(NamedTuple):
    features: np.ndarray
    beat_features: np.ndarray
    mask: np.ndarray
    places: Places
    metre: np.ndarray  # one row for the clip, as is the tempo
    tempo: np.ndarray  # the odds of each of BEATS_S


class MetreTask(ScoreTask):
    """The metre and the tempo; and, given those, each event's place in its bar."""

    def example(self, rng: np.random.Generator, section: Section, steps: int) -> _Events:
        played = self._play(rng, section, steps if rng.random() < 0.9 else steps // 3, as_written=False)
        metre, events = played.metre, features.find_events(played.performance.notes)
        # An event is where its written notes are, if it has any.
        weight = np.where(played.written["staff"] == UNKNOWN, 1e-4, 1)
        ticks = played.written["start"] * (TICKS / float(metre.beat))
        middles = np.bincount(events.of_note, weight * ticks) / np.bincount(events.of_note, weight)
        ticks = ticks[np.lexsort([np.abs(ticks - middles[events.of_note]), events.of_note])[events.firsts]]
        ticks = np.maximum.accumulate(np.round(ticks).astype(int))
        step = np.searchsorted(STEPS, np.diff(ticks, prepend=ticks[0])).clip(max=len(STEPS) - 1)
        places = Places(ticks % TICKS, ticks // TICKS % metre.beats, step)
        tempo = np.exp(-0.5 * (np.log(np.clip(played.beat_s, *BEATS_S[[0, -1]]) / BEATS_S) / 0.09) ** 2)
        return _Events(
            _padded(features.event_features(played.performance, events), steps),
            _padded(features.beat_features(events.gaps_s, played.beat_s * rng.lognormal(0, 0.08)), steps),
            _padded(np.ones((len(ticks), 1)), steps),
            Places(*(_padded(each, steps) for each in places)),
            np.eye(len(METRES), dtype="f4")[None, METRES.index((metre.beats, metre.is_compound))],
            (tempo / tempo.sum()).astype("f4")[None],
        )

    def figures(self, networks: Networks, batch: _Events) -> dict[str, jax.Array]:
        def mean(values: jax.Array) -> jax.Array:
            return (values * batch.mask[..., 0]).sum() / batch.mask.sum()

        hidden, beats, joint = networks.listen(batch.features, batch.mask)
        found, true = networks.place(batch.metre[0], hidden, batch.beat_features, batch.mask), batch.places
        wanted = (batch.metre[..., None] * batch.tempo[:, :, None]).reshape(1, joint.shape[1], -1)
        joint = jax.nn.log_softmax(joint.reshape(*joint.shape[:2], -1))
        on_beat = true.tick == 0
        losses = {name: mean(_choice(*pair)) for name, *pair in zip(Places._fields, found, true, strict=True)}
        losses["metre and tempo"] = -mean((wanted * joint).sum(axis=-1))
        accents = mean(_binary(beats, jnp.stack([on_beat, on_beat & (true.beat == 0)], axis=-1)).sum(axis=-1))
        loss = losses["tick"] + losses["beat"] + 0.6 * (losses["step"] + losses["metre and tempo"]) + accents
        metre = (jnp.exp(joint) * batch.mask).sum(axis=0).reshape(-1, len(METRES), len(BEATS_S)).sum(axis=-1)
        return {HELD_OUT_LOSS: loss, **losses, "metre right": (metre.argmax(-1) == batch.metre[0].argmax(-1)).mean()}


class PartsTask(ScoreTask):
    """Each note's hand, whether it is held under or over that hand's next notes, and whether a rest follows it."""

    openings = 0.15

    def example(self, rng: np.random.Generator, section: Section, steps: int) -> tuple[np.ndarray, ...]:
        played = self._play(rng, section, steps * 2 // 3, as_written=rng.random() < 0.6)
        notes, written = played.performance.notes[:steps], played.written
        written["staff"] = home_staves(written)
        is_lone = rng.random() < 0.03  # one hand practises alone
        kept = written["staff"][:steps] == rng.choice([RIGHT, RIGHT, LEFT]) if is_lone else np.ones(len(notes), bool)
        kept[0] |= not kept.any()
        overlap = np.zeros(len(written))
        for staff in (RIGHT, LEFT):
            own = written[written["staff"] == staff]
            starts = np.r_[np.unique(own["start"]), np.inf]
            following = starts[np.searchsorted(starts, own["start"], "right")]
            overlap[written["staff"] == staff] = np.nan_to_num(own["start"] + own["length"] - following, neginf=0)
        is_known = written["staff"] < 2
        # A sequencer's lengths are played ones, and say nothing of rests.
        has_length = is_known & (written["signs"] & Sign.GRACE == 0)
        truth = np.c_[written["staff"] == LEFT, overlap > 0.1, overlap < -0.1][:steps][kept]
        weights = np.c_[is_known, has_length, has_length & (section.clock is None)][:steps][kept]
        inputs = features.note_features(Performance(notes[kept], played.performance.pedal_s))
        return tuple(_padded(each, steps) for each in (inputs, np.ones((len(inputs), 1)), truth, weights))

    def figures(self, networks: Networks, batch: tuple[np.ndarray, ...]) -> dict[str, jax.Array]:
        inputs, mask, truth, weights = batch
        logits = jnp.stack(networks.parts(inputs, mask), axis=-1)
        right = (((logits > 0) == truth) * weights).sum(axis=(0, 1)) / (weights.sum(axis=(0, 1)) + 1e-6)
        loss = (_binary(logits, truth) * weights * np.array([3, 1, 0.7], "f4")).mean()
        return {HELD_OUT_LOSS: loss, **{f"{name} right": right[index] for index, name in enumerate(Parts._fields)}}


class KeyTask(ScoreTask):
    """The key signature, up to its spelling."""

    openings = 0.8

    def example(self, rng: np.random.Generator, section: Section, steps: int) -> tuple[np.ndarray, np.ndarray]:
        played = self._play(rng, section, int(steps * rng.uniform(0.15, 1)), as_written=False)
        return features.key_features(played.performance.notes), np.array([7 * played.fifths % 12], "i4")

    def figures(self, networks: Networks, batch: tuple[np.ndarray, np.ndarray]) -> dict[str, jax.Array]:
        logits, tonic = networks.signature(batch[0]).T, batch[1][0]
        return {HELD_OUT_LOSS: _choice(logits, tonic).mean(), "signature right": (logits.argmax(-1) == tonic).mean()}
