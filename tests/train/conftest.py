import tarfile

import numpy as np
import pytest
import soundfile

from tests.helpers import SMALL_SOUNDFONT, piano
from tests.train.folders import DEMO_MIDI
from train.data.corpus import Corpus
from train.render.loading import load_renderers
from train.stages.material import Material


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("pianos/fluid", "midi/loose", "rooms", "noise", "interference/drums"):
        (folder / name).mkdir(parents=True)
    pitches = range(24, 108, 6)
    played = piano([(2 * index, 2 * index + 1.4, pitch, 90) for index, pitch in enumerate(pitches)], 32000)
    for index, pitch in enumerate(pitches):
        soundfile.write(folder / f"pianos/fluid/{pitch:03}_01.flac", played[64000 * index :][:44000], 32000)
    (folder / "pianos/fluid/._024_01.flac").write_text("macOS left this")
    (folder / "pianos/tim.sf2").symlink_to(SMALL_SOUNDFONT)
    (folder / "midi/loose/prelude.MID").write_bytes(DEMO_MIDI)
    with tarfile.open(folder / "midi/packed.tar.xz", "w:xz") as archive:
        archive.add(folder / "midi/loose", "bach")
    rng = np.random.default_rng(0)
    for name in ("rooms/hall_1", "rooms/hall_2", "rooms/booth_1", "noise/door", "noise/fan", "interference/drums/a"):
        soundfile.write(folder / f"{name}.wav", rng.normal(0, 0.1, 8000) * np.exp(-np.arange(8000) / 900), 16000)
    return folder


@pytest.fixture(scope="session")
def renderers(data):
    return load_renderers(Corpus(data, [], []), data.parent / "cache")


@pytest.fixture(scope="session")
def material(data):
    return Material(data.parent / "cache", data, [], [])
