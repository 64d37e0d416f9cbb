"""The page's controls: checking what it asks for, and doing it."""

import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rtamt.errors import RtamtError
from rtamt.live import presets
from rtamt.live.microphone import Microphone
from rtamt.live.presets import Preset
from rtamt.live.switcher import DeviceSwitcher
from rtamt.live.worker import Worker
from rtamt.models.weights import LIVE_MODELS, live_model
from rtamt.monitor import calibration
from rtamt.monitor.apart import explain
from rtamt.monitor.editor import LARGEST_UPLOAD, TakeEditor
from rtamt.monitor.library import Library
from rtamt.monitor.sound import SoundMemory
from rtamt.monitor.takes import TakeManager
from rtamt.monitor.view import View
from rtamt.options import OPEN_GATE_DB, changed
from rtamt.score.options import ScoreOptions

Reply = dict[str, str]  # perhaps a "notice" for the player, and the "take" that the request left


class Controller:
    """Its methods may be slow, so they are for any thread but the worker's. It must be made before the audio starts."""

    def __init__(
        self, worker: Worker, model_name: str, switcher: DeviceSwitcher | None = None, folder: Path | None = None
    ) -> None:
        self.worker, self.switcher = worker, switcher or DeviceSwitcher(worker)
        self.view, self.library, self.memory = View(worker), Library(folder), SoundMemory()
        self.takes = TakeManager(worker, self.library, self.memory)
        self.editor = TakeEditor(self.library, self.takes, self.memory)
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
        worker.audio_listeners += [self.view.hear, self.memory.hear]

    def state(self) -> dict[str, Any]:
        worker, recorder, editor = self.worker, self.takes.recorder, self.editor
        source, port = worker.source, worker.router.output.port
        try:
            preset_names, presets_error = presets.preset_names(), None
        except (RtamtError, OSError) as error:
            preset_names, presets_error = [], explain(error)
        return {
            "settings": {"model": self._settings.model, **asdict(self._settings.options)},
            "models": list(self._models),
            "muted": worker.router.output.muted,
            "recording": recorder and {"name": recorder.take.path.stem, "since_s": recorder.take.start_s},
            "library": editor.version(),
            "folder": str(self.library.folder),
            "folder_warning": self.takes.warning,
            "deleted": editor.last_deleted,
            "jobs": [asdict(job) for job in editor.jobs.shown],
            "presets": preset_names,
            "presets_error": presets_error,
            "device": source.name,
            "channel": worker.channel,
            "channels": source.device.channels if isinstance(source, Microphone) else source.channels,
            "sample_rate": source.sample_rate,
            "input_error": self.switcher.input_error,
            "port": port and {"name": port.name, "description": port.description},
            "port_error": self.switcher.port_error,
            "learning_s": calibration.LEARNING_S,
            "least_strikes": calibration.LEAST_STRIKES,
            "largest_upload": LARGEST_UPLOAD,
            "backend": worker.engine.backend.upper(),
            "deadline_ms": 1000 * worker.engine.hop_samples / source.sample_rate,
        }

    def handle(self, request: object) -> Reply:
        """Carry out one request from a page. A bad one changes nothing."""
        with self._lock:
            for area in (self._playing, self._setup, self._library):
                if (reply := area(request)) is not None:
                    return reply
        raise RtamtError("that is not a request that the monitor knows")

    def tidy(self) -> None:
        """For the start of a run. It also begins to read the takes that the index lacks."""
        self.library.make_private()
        self.library.purge()
        with suppress(OSError):  # the page is told when it asks
            self.editor.listing()

    def finish(self) -> list[Path]:
        """End the take that is being recorded. Returns this run's takes, less those that were deleted."""
        with suppress(RtamtError):  # the run's own error names what was lost
            self.takes.stop()
        paths = [made.take.path for made in self.takes.made if made.take.saved]
        return [path for path in paths if path.exists() and self.library.folder not in path.parent.parents]

    def _playing(self, request: object) -> Reply | None:
        match request:
            case {"do": "set", "settings": dict(changes)}:
                model = changes.pop("model", self._settings.model)
                self._apply(Preset(str(model), changed(self._settings.options, changes)))
            case {"do": "mute", "muted": bool(muted)}:
                self.worker.router.output.mute(muted)
            case {"do": "panic"}:
                self.worker.router.panic(self.worker.engine.time_s)
                return {"notice": "Ended every note."}
            case {"do": "record"}:
                self.takes.record()
            case {"do": "stop"}:
                return self._saved(path) if (path := self.takes.stop()) else {"notice": "No take was made."}
            case {"do": "keep"}:
                return self._saved(self.takes.keep())
            case {"do": "save_preset", "name": str(name)}:
                presets.save_preset(name.strip(), self._settings)
                return {"notice": f"Saved the preset {name.strip()}."}
            case {"do": "load_preset", "name": str(name)}:
                self._apply(presets.load_preset(name))
                return {"notice": f"Loaded the preset {name}."}
            case {"do": "delete_preset", "name": str(name)}:
                presets.delete_preset(name)
            case _:
                return None
        return {}

    def _setup(self, request: object) -> Reply | None:
        match request:
            case {"do": "input", "name": str(name)}:
                self.switcher.switch_input(name)
            case {"do": "channel", "channel": None | int() as channel} if not isinstance(channel, bool):
                self.switcher.switch_channel(channel)
            case {"do": "port", "name": None | str() as name, "use_port": bool(use_port)}:
                self.switcher.switch_port(name, use_port=use_port)
            case {"do": "learn"}:
                room_db = calibration.room_db(self.view, self.worker.engine) + self._settings.options.gain_db
                self._change(gate_db=(gate_db := max(OPEN_GATE_DB, round(room_db + calibration.GATE_MARGIN_DB))))
                gate = f"is at {gate_db:.0f}" if gate_db > OPEN_GATE_DB else "is off"
                return {"notice": f"The room is at {room_db:.0f} dBFS, so the gate {gate}."}
            case {"do": "learn_touch", "soft_from_s": int() | float() as soft, "loud_from_s": int() | float() as loud}:
                self._change(touch_db=calibration.touch_db(self.worker.engine, soft, loud))
                return {"notice": "The scale is fixed to your touch. Save a preset to keep it for next time."}
            case _:
                return None
        return {}

    def _library(self, request: object) -> Reply | None:
        match request:
            case {"do": "rename", "name": str(name), "to": str(new_name)}:
                return {"take": self.editor.rename(name, new_name.strip())}
            case {"do": "delete", "name": str(name)}:
                self.editor.delete(name)
            case {"do": "undo"}:
                return {"take": self.editor.undo_delete()}
            case {"do": "refine", "name": str(name)}:
                self.editor.refine(name)
            case {"do": "keep_sound", "name": str(name)}:
                self.editor.keep_sound(name)
            case {"do": "cancel", "job": int(number)}:
                self.editor.jobs.cancel(number)
            case {
                "do": "correct_score",
                "name": str(name),
                "meter": None | str() as meter,
                "key": None | str() as key,
                "tempo_bpm": tempo_bpm,
            }:
                self.editor.correct_score(name, ScoreOptions(tempo_bpm, meter, key))
            case {"do": "dismiss_warning"}:
                self.takes.warning = None
            case _:
                return None
        return {}

    def _saved(self, path: Path) -> Reply:
        if path.parent != self.library.folder:
            raise RtamtError(f"the takes folder cannot be written, so the take was saved as {path}")
        return {"notice": f"Saved {path.stem}.", "take": path.stem}

    def _change(self, **changes: Any) -> None:
        self._apply(self._settings._replace(options=changed(self._settings.options, changes)))

    def _apply(self, settings: Preset) -> None:
        if settings.model not in self._models:
            raise RtamtError(f"the model {settings.model} is not loaded: start rtamt with it")
        self.worker.engine.configure(self._models[settings.model], **asdict(settings.options))
        self._settings = settings
