"""The sliding constant-Q transform: causal, recursive, and run at the audio's own rate.

It is a complex gammatone filterbank of order four, with variable Q: the bandwidth has a floor in the bass.
Each bin is a chain of four identical complex one-pole filters,
``s_j[n] = a s_j[n-1] + (1 - |a|) s_(j-1)[n]``, fed by the audio less its DC.
A whole hop has a closed form: one matrix product of its samples, plus a triangular
update of the four states. The states at the end of a hop are that frame's spectrum.
"""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rtamt.backend import zeros

STAGES = 4
BINS_PER_SEMITONE = 3
_SHORTEST_PIECE = 100  # samples. Any shorter, and stepping through the pieces costs what the smaller matrix saves.


@dataclass(frozen=True)
class CqtSettings:
    """The front end that a set of weights was trained on."""

    hop_s: float = 0.01
    semitones: int = 98  # from A0 up to 7.5 kHz
    relative_half_bandwidth: float = 0.013
    min_half_bandwidth_hz: float = 4.0  # keeps the bass quick
    dc_cutoff_hz: float = 10.0

    @property
    def bins(self) -> int:
        return self.semitones * BINS_PER_SEMITONE

    def hop_samples(self, sample_rate: float) -> int:
        return round(self.hop_s * sample_rate)

    def half_hop(self) -> "CqtSettings":
        return replace(self, hop_s=self.hop_s / 2)

    def frequencies_hz(self, tuning_hz: float = 440.0) -> np.ndarray:
        """Bin centres. Bin ``3k + 1`` is on key ``k``, counted from A0."""
        return tuning_hz / 16 * 2 ** ((np.arange(self.bins) - 1) / (12 * BINS_PER_SEMITONE))


class CqtState(NamedTuple):
    stages: jax.Array  # (clips, real and imaginary, STAGES, bins)
    dc: jax.Array  # (clips,)


class FilterBank(NamedTuple):
    """One hop of every filter, for one sample rate and tuning."""

    drive: jax.Array  # (hop, 2 * STAGES * bins): what each sample adds to each state
    dc_drive: jax.Array  # (2 * STAGES * bins,): what the DC estimate adds
    coupling: jax.Array  # (from stage, to stage, bins): real decay over a hop
    rotation: jax.Array  # (cosine and sine, bins): phase turned over a hop
    dc_weights: jax.Array  # (hop,): what each sample adds to the DC estimate
    dc_decay: jax.Array  # ()

    def initial_state(self, clips: int) -> CqtState:
        return CqtState(zeros(clips, 2, *self.coupling.shape[1:]), zeros(clips))


def design_bank(settings: CqtSettings, sample_rate: float, tuning_hz: float = 440.0) -> FilterBank:
    """Work out the filters. Bins above the Nyquist frequency stay silent."""
    hop = settings.hop_samples(sample_rate)
    frequency_hz = settings.frequencies_hz(tuning_hz)
    half_bandwidth_hz = settings.relative_half_bandwidth * frequency_hz + settings.min_half_bandwidth_hz
    pole = np.exp(2 * np.pi * (1j * frequency_hz - half_bandwidth_hz) / sample_rate)
    gain = 1 - np.abs(pole)

    def spread(steps: np.ndarray | int, depth: int) -> np.ndarray:
        """The real factor on a state that has gone ``depth`` stages down in ``steps`` samples."""
        ways = np.prod([(steps + d) / (d + 1) for d in range(depth)], axis=0)
        return ways * gain**depth

    lag = np.arange(hop)[::-1, None]
    impulse = gain * np.exp(np.log(pole) * lag) * (frequency_hz < sample_rate / 2)
    response = np.stack([spread(lag + 1, depth) * impulse for depth in range(STAGES)], axis=1)
    drive = np.stack([response.real, response.imag], axis=1).reshape(hop, -1)

    # The DC blocker subtracts a one-pole low-pass. Being linear, it folds into the same matrix.
    dc_pole = np.exp(-2 * np.pi * settings.dc_cutoff_hz / sample_rate)
    fade = dc_pole ** np.arange(hop)[:, None]
    later = np.cumsum((drive * fade)[::-1], axis=0)[::-1] / fade

    coupling = np.zeros((STAGES, STAGES, settings.bins))
    for source, target in itertools.combinations_with_replacement(range(STAGES), 2):
        coupling[source, target] = spread(hop, target - source) * np.abs(pole) ** hop
    turn = np.angle(pole) * hop
    arrays = (
        drive - (1 - dc_pole) * later,
        -dc_pole * later[0],
        coupling,
        np.stack([np.cos(turn), np.sin(turn)]),
        (1 - dc_pole) * fade[::-1, 0],
        dc_pole**hop,
    )
    return FilterBank(*(jax.device_put(np.asarray(array, np.float32)) for array in arrays))


def design_live_banks(settings: CqtSettings, sample_rate: float, tuning_hz: float = 440.0) -> list[FilterBank]:
    """For a hop and for half a hop, but each for one of its equal pieces.

    A lone hop's time goes on reading the matrix, and a piece's is a few times smaller.
    """
    bank = functools.cache(
        lambda size: design_bank(replace(settings, hop_s=size / sample_rate), sample_rate, tuning_hz)
    )
    hops = (each.hop_samples(sample_rate) for each in (settings, settings.half_hop()))
    return [bank(next((size for size in range(_SHORTEST_PIECE, hop) if hop % size == 0), hop)) for hop in hops]


def advance(bank: FilterBank, state: CqtState, hops: jax.Array) -> tuple[CqtState, jax.Array]:
    """Filter ``hops`` (frames, clips, a multiple of the bank's hop). Also returns each frame's ``stages``."""
    if (count := hops.shape[-1] // len(bank.drive)) > 1:
        pieces = hops.reshape(*hops.shape[:2], count, -1).swapaxes(1, 2).reshape(-1, hops.shape[1], len(bank.drive))
        state, stages = advance(bank, state, pieces)
        return state, stages[count - 1 :: count]
    cosine, sine = bank.rotation
    # From JAX 0.12 on, a CPU takes six times as long for one row as for two.
    rows = jnp.pad(hops, ((0, 0), (0, int(hops.shape[:2] == (1, 1))), (0, 0)))
    # A GPU's default precision would put its rounding noise above the quiet partials.
    drives = jnp.matmul(rows, bank.drive, precision="highest")[:, : hops.shape[1]]
    dc_drives = jnp.matmul(hops, bank.dc_weights, precision="highest")

    def one_hop(state: CqtState, inputs: tuple[jax.Array, jax.Array]) -> tuple[CqtState, jax.Array]:
        drive, dc_drive = inputs
        decayed = sum(state.stages[:, :, s, None] * bank.coupling[s] for s in range(STAGES))
        real, imaginary = jnp.unstack(decayed, axis=1)
        turned = jnp.stack([real * cosine - imaginary * sine, real * sine + imaginary * cosine], axis=1)
        stages = turned + (drive + state.dc[:, None] * bank.dc_drive).reshape(turned.shape)
        return CqtState(stages, state.dc * bank.dc_decay + dc_drive), stages

    return jax.lax.scan(one_hop, state, (drives, dc_drives))
