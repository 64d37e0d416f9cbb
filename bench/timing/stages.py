"""Where a paced hop's time goes, and the least that it could take."""

import time
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict

from bench.report import Figures
from rtamt.audio.blocks import sanitise
from rtamt.audio.channels import ChannelPicker
from rtamt.decoding.online import NoteDecoder
from rtamt.frontend import features
from rtamt.frontend.cqt import design_live_banks
from rtamt.live.latency.paced import HOP_S, RATE
from rtamt.live.output import PortOutput
from rtamt.live.ports import Port
from rtamt.live.ring import RingBuffer
from rtamt.live.router import MidiRouter
from rtamt.midi.messages import message_for
from rtamt.models.weights import LiveModel
from rtamt.networks import layers
from rtamt.networks.outputs import FrameOutputs
from rtamt.notes import KEYS
from rtamt.options import LiveOptions

_STAGES = ("ring buffer", "CQT", "network", "note decoding", "MIDI send")
_SHARED_LAYERS = ("context", "shared", "bands", "scene", "pedal_head")  # run once a frame; the others, about once a key


def _paced(count: int) -> Iterator[int]:
    started = time.monotonic()
    for index in range(count):
        time.sleep(max(0, started + (index + 1) * HOP_S - time.monotonic()))
        yield index


def split(model: LiveModel, audio: np.ndarray, port: Port | None) -> Figures:
    """Mean times. The engine runs the CQT and the network as one program; here they are two, which costs a little."""
    bank, hop = design_live_banks(model.front_end, RATE)[0], model.front_end.hop_samples(RATE)
    params, keys = jax.device_put(model.params), layers.all_keys(1)
    transform = jax.jit(lambda bank, state, samples: features.extract(bank, state, samples[None, None]))

    @jax.jit
    def run_network(params: layers.Params, state: object, frame: features.Features) -> tuple[object, jax.Array]:
        state, output = model.network.run(params, state, frame, keys)  # type: ignore[arg-type]
        return state, jnp.stack(output[0])[:, 0, 0]

    ring, picker = RingBuffer(RATE, 2), ChannelPicker(2)
    decoder, router = NoteDecoder(model.decoder, LiveOptions()), MidiRouter(PortOutput(port))
    filters, memory = features.initial_state(bank, 1), model.network.initial_state(keys)
    for _ in range(2):  # compiles
        filters, frame = transform(bank, filters, np.zeros(hop, np.float32))
        memory, _ = run_network(params, memory, frame)
    stereo, stamps = np.c_[audio, np.zeros_like(audio)], []
    for index in _paced(len(audio) // hop):
        stamps.append(time.perf_counter())
        ring.write(stereo[index * hop :][:hop])
        samples = picker.pick(sanitise(np.asarray(ring.read(index * hop, hop))))
        stamps.append(time.perf_counter())
        filters, frame = jax.block_until_ready(transform(bank, filters, samples))
        stamps.append(time.perf_counter())
        memory, outputs = run_network(params, memory, frame)
        on_host = FrameOutputs(*np.asarray(outputs))
        stamps.append(time.perf_counter())
        messages = [
            message_for((0, key), velocity, time_s)
            for time_s, key, velocity in decoder.step(on_host, (index + 1) * HOP_S)
        ]
        stamps.append(time.perf_counter())
        router.emit(messages)
        stamps.append(time.perf_counter())
    router.finish(0)
    means_us = 1e6 * np.diff(np.reshape(stamps, (-1, len(_STAGES) + 1))).mean(axis=0)
    return {f"{stage} µs": mean for stage, mean in zip(_STAGES, means_us, strict=True)}


def _median_s(action: Callable[[], object], turns: Iterator[int]) -> float:
    action()
    spent_s = []
    for _ in turns:
        started = time.perf_counter()
        action()
        spent_s.append(time.perf_counter() - started)
    return float(np.median(spent_s))


def floor(model: LiveModel) -> Figures:
    """An empty jitted call, paced, plus the step's matrix products at the rate of a large one."""
    nothing, hop = jax.jit(lambda samples: samples + 0), np.zeros(round(RATE * HOP_S), np.float32)
    call_s = _median_s(lambda: np.asarray(nothing(hop)), _paced(200))
    square, matrix = jax.jit(lambda matrix: matrix @ matrix), jnp.ones((1024, 1024))
    flops = 2 * len(matrix) ** 3 / _median_s(lambda: square(matrix).block_until_ready(), iter(range(20)))
    products = len(hop) * design_live_banks(model.front_end, RATE)[0].drive.shape[1] + sum(
        array.size * (1 if path[0] in _SHARED_LAYERS else KEYS)
        for path, array in flatten_dict(model.params).items()
        if array.ndim == 2
    )
    arithmetic_s = 2 * products / flops
    return {
        "empty call µs": 1e6 * call_s,
        "matmul GFLOPS": flops / 1e9,
        "arithmetic µs": 1e6 * arithmetic_s,
        "floor µs": 1e6 * (call_s + arithmetic_s),
    }
