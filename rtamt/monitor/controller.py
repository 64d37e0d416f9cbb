"""The page's controls: checking what it asks for, and doing it."""

import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rtamt.errors import RtamtError
from rtamt.live import presets
from rtamt.live.presets import Preset
from rtamt.live.worker import Worker
from rtamt.models.weights import LIVE_MODELS, live_model
from rtamt.monitor.takes import TakeManager
from rtamt.monitor.view import View, decibels
from rtamt.options import OPEN_GATE_DB, changed

LEARNING_S = 3.0
_GATE_MARGIN_DB = 6
_LOUDEST_ROOM_DB = -30


class Controller:
    """Its methods may be slow, so they are for any thread but the worker's. It must be made before the audio starts."""

    def __init__(self, worker: Worker, model_name: str) -> None:
        self.worker = worker
        self.view, self.takes = View(worker), TakeManager(worker)
        engine = worker.engine
        self._settings = Preset(
            model_name if model_name in LIVE_MODELS else str(Path(model_name).resolve()), engine.options
        )
        models = {name: live_model(name) for name in LIVE_MODELS} | {self._settings.model: engine.model}
        self._models = {name: model for name, model in models.items() if model.front_end == engine.model.front_end}
        for model in (*self._models.values(), engine.model):
            engine.configure(model)  # compiled now, so that a change in mid-run is quick
        self._lock = threading.Lock()
        worker.router.listeners += [self.view.notice, self.takes.remember]

    def state(self) -> dict[str, Any]:
        worker = self.worker
        try:
            preset_names = presets.preset_names()
        except (RtamtError, OSError):  # saving or loading one will say why
            preset_names = []
        return {
            "settings": {"model": self._settings.model, **asdict(self._settings.options)},
            "models": list(self._models),
            "muted": worker.router.output.muted,
            "recording_since_s": self.takes.recording_since_s,
            "takes": [take.path.name for take in self.takes.finished],
            "presets": preset_names,
            "device": worker.source.name,
            "sample_rate": worker.source.sample_rate,
            "port": worker.router.output.port.description if worker.router.output.port else None,
            "learning_s": LEARNING_S,
            "backend": worker.engine.backend.upper(),
            "deadline_ms": 1000 * worker.engine.hop_samples / worker.source.sample_rate,
        }

    def handle(self, request: object) -> str | None:
        """Carry out one request from a page, and perhaps say what came of it. A bad one changes nothing."""
        with self._lock:
            match request:
                case {"do": "set", "settings": dict(changes)}:
                    model = changes.pop("model", self._settings.model)
                    self._apply(Preset(str(model), changed(self._settings.options, changes)))
                case {"do": "mute", "muted": bool(muted)}:
                    self.worker.router.output.mute(muted)
                case {"do": "panic"}:
                    self.worker.router.panic(self.worker.engine.time_s)
                    return "Ended every note."
                case {"do": "learn"}:
                    return self._learn_the_room()
                case {"do": "record"}:
                    self.takes.record()
                case {"do": "stop"}:
                    return f"Saved {path}" if (path := self.takes.stop()) else None
                case {"do": "keep"}:
                    return f"Saved {self.takes.keep()}"
                case {"do": "save_preset", "name": str(name)}:
                    presets.save_preset(name.strip(), self._settings)
                    return f"Saved the preset {name.strip()}."
                case {"do": "load_preset", "name": str(name)}:
                    self._apply(presets.load_preset(name))
                    return f"Loaded the preset {name}."
                case _:
                    raise RtamtError("that is not a request that the monitor knows")
        return None

    def _apply(self, settings: Preset) -> None:
        if settings.model not in self._models:
            raise RtamtError(f"the model {settings.model} is not loaded: start rtamt with it")
        self.worker.engine.configure(self._models[settings.model], **asdict(settings.options))
        self._settings = settings

    def _learn_the_room(self) -> str:
        """From the last ``LEARNING_S``. One knock or cough in them does not count."""
        audio, options = self.view.last_audio(LEARNING_S), self._settings.options
        if len(audio) < self.worker.source.sample_rate:
            raise RtamtError("no audio has come in to learn from")
        room_db = decibels(np.percentile([np.ptp(part) / 2 for part in np.array_split(audio, 40)], 85))
        if room_db > _LOUDEST_ROOM_DB:
            raise RtamtError(f"that was too loud for a quiet room ({room_db:.0f} dBFS), so the gate is unchanged")
        gate_db = max(OPEN_GATE_DB, round(room_db + options.gain_db + _GATE_MARGIN_DB))
        self._apply(self._settings._replace(options=changed(options, {"gate_db": gate_db})))
        return f"The room is at {room_db + options.gain_db:.0f} dBFS, so the gate is at {gate_db:.0f}."
