"""Named settings for a live run, kept in one versioned JSON file in the user's config folder."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from rtamt.atomic import write_atomically
from rtamt.errors import RtamtError
from rtamt.options import LiveOptions, changed

FORMAT_VERSION = 1
LONGEST_NAME = 40
_MOST_PRESETS = 200


class Preset(NamedTuple):
    model: str = "lstm"  # a shipped model's name, or an absolute path
    options: LiveOptions = LiveOptions()


def presets_path() -> Path:
    return platformdirs.user_config_path("rtamt", appauthor=False) / "presets.json"


def _stored() -> dict[str, Any]:
    path = presets_path()
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > FORMAT_VERSION:
            raise RtamtError(f"{path} was written by a newer rtamt: upgrade to use it")
        return {name: {**settings} for name, settings in content["presets"].items()}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RtamtError(f"{path} is damaged ({error}): mend it or move it away") from error


def preset_names() -> list[str]:
    return sorted(_stored(), key=str.casefold)


def load_preset(name: str) -> Preset:
    stored = _stored()
    if name not in stored:
        known = f"there are: {', '.join(stored)}" if stored else "save one from the monitor"
        raise RtamtError(f"no preset '{name}': {known}")
    model = str(stored[name].pop("model", Preset().model))
    try:
        return Preset(model, changed(LiveOptions(), stored[name]))
    except RtamtError as error:
        raise RtamtError(f"the preset '{name}' in {presets_path()}: {error}") from error


def save_preset(name: str, preset: Preset) -> None:
    """Replaces a preset of that name, and leaves the others as they are."""
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise RtamtError(f"a preset's name needs 1 to {LONGEST_NAME} printable characters")
    stored = _stored() | {name: {"model": preset.model, **asdict(preset.options)}}
    if len(stored) > _MOST_PRESETS:
        raise RtamtError(f"there are {_MOST_PRESETS} presets already: delete some")
    _store(stored)


def delete_preset(name: str) -> None:
    stored = _stored()
    if stored.pop(name, None) is None:
        raise RtamtError(f"there is no preset '{name}'")
    _store(stored)


def _store(stored: dict[str, Any]) -> None:
    path = presets_path().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps({"version": FORMAT_VERSION, "presets": stored}, indent=2).encode())
