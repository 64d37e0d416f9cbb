"""The eight presets."""

from dataclasses import dataclass, replace

import flax.linen as nn

from train.papers import networks


@dataclass(frozen=True)
class Preset:
    network: nn.Module
    batch: int
    learning_rate: float
    standardised: bool = True  # each bin by its deviation; otherwise all bins from 0..1. Both lose their mean.
    squared_error: bool = False  # or cross-entropy
    weight_per_note: float = 0.0  # a frame weighs 1, and this much for each note that sounds in it
    context: int = 0  # frames seen on each side of those answered for
    run: int = 1  # frames answered for at once
    patience_epochs: int = 20
    silent_frames: bool = True


_CNN = Preset(networks.WindowCnn(), 64, 0.002, context=3, patience_epochs=10)
_LSTM = Preset(networks.Lstm(1), 8, 0.0025, standardised=False, squared_error=True, run=100)
_HOLISTIC = Preset(networks.HolisticCnn(), 64, 0.001, patience_epochs=10)
SAPUTRA = {
    "saputra-mlp": Preset(networks.OneVersusAll(), 256, 0.001, patience_epochs=10),
    "saputra-dnn": Preset(networks.Dnn(), 256, 0.001, squared_error=True),
    "saputra-cnn": _CNN,
    "saputra-cnn-weighted": replace(_CNN, weight_per_note=9),
    "saputra-lstm": _LSTM,
    "saputra-bilstm": replace(_LSTM, network=networks.Lstm(2)),
}
TELILA = {"telila": _HOLISTIC, "telila-no-silence": replace(_HOLISTIC, silent_frames=False)}
PRESETS = SAPUTRA | TELILA
