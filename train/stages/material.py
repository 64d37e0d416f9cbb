"""What a run learns from and is validated on. The sounds are loaded only when a stage needs them."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtamt.errors import printable
from train.data.clip import ClipSource, Mixture
from train.data.corpus import Corpus, fingerprint
from train.render.loading import load_renderers
from train.render.recordings import Recordings, split_recordings, truth_path
from train.render.renderer import Renderer


class Material:
    """Rendered audio, recordings, or both."""

    def __init__(
        self,
        cache: Path,
        data: Path | None,
        soundfonts: Sequence[Path],
        hold_out: Sequence[str],
        recordings: Path | None = None,
        recorded_share: float = 0.5,
        label_shift_s: float = 0.0,
    ) -> None:
        self.corpus = Corpus(data, soundfonts, hold_out) if data or soundfonts else None
        self.recordings = split_recordings(recordings, hold_out) if recordings else None
        self._cache, self._recorded_share, self._label_shift_s = cache, recorded_share, label_shift_s
        recorded = self.recordings.training if self.recordings else []
        files = [*(self.corpus.training if self.corpus else []), *recorded, *map(truth_path, recorded)]
        self.identity = {
            "set of data": fingerprint(files),
            "share and shift of recordings": [recorded_share, label_shift_s] if recorded else None,
        }

    def describe(self) -> None:
        splits = (self.corpus.splits if self.corpus else {}) | (
            {"recordings": self.recordings} if self.recordings else {}
        )
        for kind, (training, held_out) in splits.items():
            names = ", ".join(path.name for path in held_out[:3]) + ", ..." * (len(held_out) > 3)
            print(printable(f"{kind}: {len(training)} to train on, {len(held_out)} held out {names and f'({names})'}"))
        if self.corpus and not self.corpus.pianos.held_out:
            print("With one piano, validation has to use it too, and will flatter the model. Add a second.")

    @functools.cached_property
    def renderers(self) -> tuple[Renderer, Renderer] | None:
        return load_renderers(self.corpus, self._cache) if self.corpus else None

    @functools.cached_property
    def training(self) -> ClipSource:
        return self.source(0)

    @functools.cached_property
    def held_out(self) -> ClipSource:
        return self.source(1)

    def source(
        self, part: int, recorded_share: float | None = None, duet_share: float = 0, **rendering: Any
    ) -> ClipSource:
        """Part 0 is for training, and 1 is held out. With a share of its own, each recording is as likely.

        ``rendering`` changes the renderer's fields.
        """
        evenly, share = recorded_share is not None, self._recorded_share if recorded_share is None else recorded_share
        sources: list[ClipSource] = []
        if self.recordings:
            recordings = Recordings(self.recordings[part], self._label_shift_s, evenly=evenly, duet_share=duet_share)
            sources.append(recordings.draw)
        if self.renderers:
            sources.append(replace(self.renderers[part], **rendering).render)
        return Mixture(sources[0], sources[1], share) if len(sources) > 1 else sources[0]
