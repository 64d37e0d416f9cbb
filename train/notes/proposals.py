"""How the proposal network of a bilstm learns. It hears the features alone, so the rest of the model stays as it is."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from optax import sigmoid_binary_cross_entropy as cross_entropy

from rtamt.frontend import features
from rtamt.models.weights import FileModel
from rtamt.networks import forward, proposals
from rtamt.networks.forward import StreamState
from rtamt.networks.layers import Params
from rtamt.notes import KEYS
from train.data.clip import SAMPLE_RATE, Clip, ClipSource
from train.notes.batches import Batch, frame_targets
from train.notes.task import NoteTask

_STRUCK_WEIGHT = 4
_UNJUDGED_S = 0.08  # after a strike's steps: nobody needs their end placed exactly
_STEP_ENDS = np.s_[proposals.STEP_FRAMES - 1 :: proposals.STEP_FRAMES]


def _struck(age_s: Any) -> Any:
    return (age_s >= proposals.AGES_S[0]) & (age_s < proposals.AGES_S[1])


class ProposalTask(NoteTask):
    def __init__(self, model: FileModel, width: int, seed: int, source: ClipSource, held_out: list[Clip]) -> None:
        super().__init__(replace(model, network=replace(model.network, proposal_width=width)), source, held_out, KEYS)
        self._width = width
        self.first_params = proposals.network(width).initial_params(model.front_end.semitones, seed)

    def initial_state(self, clips: int) -> StreamState:
        return forward.initial_state(proposals.network(self._width), self._bank, clips)

    def _logits(self, params: Params, state: StreamState, hops: Any) -> tuple[StreamState, tuple[jax.Array, jax.Array]]:
        front_end, frames = features.extract(self._bank, state.front_end, hops)
        network, logits = proposals.propose(self._width, params, state.network, frames)
        return StreamState(front_end, network), logits

    def stream_loss(self, params: Params, state: StreamState, batch: Batch) -> tuple[jax.Array, StreamState]:
        state, (logits, aux) = self._logits(params, state, batch.hops)
        age_s, frame = batch.targets.age_s[_STEP_ENDS], jnp.arange(len(batch.hops))[_STEP_ENDS, None, None]
        struck = _struck(age_s)
        weights = jnp.where(struck, _STRUCK_WEIGHT, age_s > proposals.AGES_S[1] + _UNJUDGED_S)
        losses = cross_entropy(logits, struck) + 0.25 * cross_entropy(aux, struck)
        return 3 * (losses * weights * (frame >= batch.first_frames)).mean(), state

    def validate(self, params: Params) -> dict[str, float]:
        """The share of the struck steps that are proposed, and the keys proposed in a step."""
        run, hop, found, proposed = jax.jit(self._logits), len(self._bank.drive), [], []
        for clip in self._held_out:
            hops = clip.audio.reshape(-1, 1, hop)
            passed = np.asarray(run(params, self.initial_state(1), hops)[1][0])[:, 0] > proposals.THRESHOLD
            age_s = frame_targets(clip, (1 + np.arange(len(hops))) * hop / SAMPLE_RATE).age_s[_STEP_ENDS]
            found += passed[_struck(age_s)].tolist()
            proposed.append(passed.sum(axis=1).mean())
        return {"recall": sum(found) / max(1, len(found)), "keys_a_step": float(np.mean(proposed))}

    def save(self, params: Params, training: dict[str, Any], path: Path) -> None:
        super().save({"proposals": params}, training, path)
