"""Runs inside the peers' environment, so it imports nothing of rtamt's."""

import json
import sys
import time
from importlib.metadata import version
from unittest.mock import MagicMock

_WINDOWS = 60


def versions() -> None:
    print(json.dumps({name: version(name) for name in ("basic-pitch", "onnxruntime", "transkun", "torch")}))


def windows() -> None:
    """The seconds that Basic Pitch's network takes for one 2 s window on one core: an update, were it live."""
    import numpy as np
    import onnxruntime
    from basic_pitch import ICASSP_2022_MODEL_PATH

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(ICASSP_2022_MODEL_PATH), options)
    (audio,) = session.get_inputs()
    window = np.random.default_rng(0).normal(0, 0.1, (1, *audio.shape[1:])).astype(np.float32)
    spent_s = []
    for _ in range(1 + _WINDOWS):
        started = time.perf_counter()
        session.run(None, {audio.name: window})
        spent_s.append(time.perf_counter() - started)
    print(json.dumps(spent_s[1:]))


def basic_pitch() -> None:
    from basic_pitch.predict import main

    main()


def transkun() -> None:
    # Transkun needs one plain Python function of torchaudio, whose compiled part loads only beside a CUDA torch.
    sys.modules["torchaudio._extension"] = MagicMock(_IS_TORCHAUDIO_EXT_AVAILABLE=False)
    from transkun.transcribe import main

    main()


if __name__ == "__main__":
    {action.__name__: action for action in (versions, windows, basic_pitch, transkun)}[sys.argv.pop(1)]()
