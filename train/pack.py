"""``python -m train.pack``: all that a recipe needs beside the checkout, in one small archive."""

import argparse
import io
import lzma
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from rtamt.atomic import write_atomically
from rtamt.cli.parsing import Parser, exit_code
from rtamt.errors import RtamtError, printable
from rtamt.options import require_range
from train.data.clip import SAMPLE_RATE
from train.data.corpus import Corpus
from train.data.pianos import piano_notes
from train.data.sounds import files_under, read_mono
from train.render import loading
from train.render.recordings import truth_path
from train.stages import released
from train.stages.recipe import Recipe

Entry = tuple[Path, bytes]

# What the trainer imports beyond a usual JAX installation, which has flax, optax, numba, scipy, joblib and tqdm.
_WHEELS = ("cffi", "decorator", "mido", "mir_eval", "platformdirs", "pycparser", "soundfile", "soxr")
_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux2014_x86_64")
_CODECS = {  # by suffix: the format, the encoding, and libsndfile's level of compression
    ".flac": ("FLAC", "PCM_16", 1.0),
    ".ogg": ("OGG", "VORBIS", 0.8),  # about 28 kbit/s. A piano's attack must not be smeared.
    ".opus": ("OGG", "OPUS", 0.96),  # 16 kbit/s
}
_ENTRY_BYTES = 200  # of a compressed tar header, at most


def _sound(name: Path, suffix: str, audio: np.ndarray) -> Entry:
    """Training sets every sound's level itself, so each is stored near full scale."""
    buffer, (container, encoding, level) = io.BytesIO(), _CODECS[suffix]
    with soundfile.SoundFile(buffer, "w", SAMPLE_RATE, 1, encoding, format=container, compression_level=level) as file:
        for block in np.array_split(0.9 * audio / np.abs(audio).max(initial=1e-6), 1 + len(audio) // 2**16):
            file.write(block)  # libsndfile overflows its stack on a long write of Vorbis
    return name.with_suffix(suffix), buffer.getvalue()


def _pianos(corpus: Corpus) -> Iterator[Entry]:
    for piano in (*corpus.pianos.training, *corpus.pianos.held_out):
        folder, index = Path("pianos", piano.name if piano.is_dir() else piano.stem), ["file\tcents"]
        for pitch, layer, cents, audio in piano_notes(piano):
            yield (entry := _sound(folder / f"{pitch:03}_{layer:02}", ".ogg", audio))
            index.append(f"{entry[0].name}\t{cents}")
        yield folder / "index.tsv", "\n".join(index).encode()
        for path in loading.knock_files(piano):
            yield _sound(folder / "noises" / path.name, ".flac", read_mono(path, SAMPLE_RATE, length_s=loading.KNOCK_S))


def _rendering(corpus: Corpus, data: Path) -> Iterator[Entry]:
    yield from _pianos(corpus)
    for path in (*corpus.rooms.training, *corpus.rooms.held_out):
        yield _sound(path.relative_to(data), ".flac", read_mono(path, SAMPLE_RATE, length_s=loading.LONGEST_ROOM_S))
    for path in (path for parts in corpus.sounds.values() for some in parts for path in some):
        yield _sound(path.relative_to(data), ".opus", read_mono(path, SAMPLE_RATE, length_s=loading.LONGEST_SOUND_S))
    for collection in corpus.collections:
        for path in files_under(collection, (".mid", ".midi")) if collection.is_dir() else [collection]:
            yield path.relative_to(data), path.read_bytes()


def _wheels(names: list[str], python: str) -> Iterator[Entry]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", scratch]
        command += ["--python-version", python, *(f"--platform={each}" for each in _PLATFORMS), "--", *names]
        if names and (result := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RtamtError(f"cannot fetch the wheels: {result.stderr.strip().splitlines()[-1]}")
        yield from ((Path("wheels", path.name), path.read_bytes()) for path in sorted(Path(scratch).iterdir()))


def _compressed(entries: list[Entry], *, last: bool) -> bytes:
    """One part of the archive. xz streams may be joined, so a part's size is known before the next is chosen."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in entries:
            member = tarfile.TarInfo(name.as_posix())
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        end = None if last else buffer.tell()
    return lzma.compress(buffer.getvalue()[:end], preset=0)


def pack(recipe: Recipe, data: Path, out: Path, most_bytes: float, wheels: list[Entry]) -> None:
    """Recordings matter least, so they get the room that is left, from the shortest up."""
    cache = out.parent / "cache"
    material = recipe.data.material(data, cache)
    assert material.corpus
    entries = list(tqdm(_rendering(material.corpus, data), unit="file", leave=False, disable=None))
    for path in (released.released_weights(name, data, cache) for name in sorted(recipe.released)):
        entries.append((Path(released.FOLDER, path.name), path.read_bytes()))
    first = _compressed([*wheels, *((Path("data", name), content) for name, content in entries)], last=False)
    training, held_out = material.recordings or ([], [])
    room, recordings = most_bytes - len(first) - 10**4, list[Entry]()
    for path in [*held_out, *sorted(training, key=lambda path: path.stat().st_size)]:
        name, truth = Path("data", path.relative_to(data)), truth_path(path)
        both = [_sound(name, ".opus", read_mono(path, SAMPLE_RATE)), (name.with_name(truth.name), truth.read_bytes())]
        if (room := room - sum(_ENTRY_BYTES + len(content) for _, content in both)) < 0:
            break
        recordings += both
    kept = len(recordings) // 2 - len(held_out)
    if len(first) > most_bytes or (training and kept < 1):
        raise RtamtError(
            f"it takes {len(first) / 1e6:.1f} MB before any recording, so it cannot fit: raise --megabytes"
        )
    write_atomically(out, first + _compressed(recordings, last=True))
    left_out = f", without the longest {len(training) - kept} of {len(training)} recordings" * (kept < len(training))
    print(printable(f"Saved {out}: {out.stat().st_size / 1e6:.1f} MB{left_out}"))


def _main(args: argparse.Namespace) -> None:
    require_range("--megabytes", args.megabytes, 0.01, 1e5)
    recipe = Recipe.read(args.recipe)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    pack(recipe, args.data, args.out, 1e6 * args.megabytes, list(_wheels(args.wheels, args.python)))


if __name__ == "__main__":
    parser = Parser(prog="python -m train.pack", description="Pack a recipe's data for a machine with no network.")
    parser.add_argument("--recipe", type=Path, required=True, metavar="FILE")
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, default="runs/pack.tar.xz", metavar="FILE", help="(%(default)s)")
    parser.add_argument("--megabytes", type=float, default=52, help="the most that it may take (%(default)s)")
    parser.add_argument("--wheels", nargs="*", default=list(_WHEELS), metavar="NAME", help=" ".join(_WHEELS))
    parser.add_argument("--python", default="3.12", metavar="VERSION", help="of that x86-64 Linux (%(default)s)")
    sys.exit(exit_code("pack", lambda: _main(parser.parse_args())))
