"""Choosing a decoder's thresholds on held-out clips, by a compass search."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rtamt.decoding.online import DecoderSettings
from rtamt.models.weights import FileModel, LiveModel, Model
from train.data.clip import Clip
from train.notes.validation import FileValidation, LiveValidation

Settings = TypeVar("Settings")
Move = dict[str, float]

_F1_PER_MS = 0.02  # the price of delay past a response's limit: more than any threshold can buy with it
# The price in accuracy of each false press a minute, past the first. Live, one smears what the player hears.
_LIVE_PRESS, _FILE_PRESS = 0.01, 0.003
_F1_PER_WHOLE_CHORDS = 0.05  # a chord with a note missing is noticed more than F1 says
# In late note-offs. A held note that stops is far worse than a short one that lingers. But a cnn is so unsure that a
# note goes on that, at the lstm's price, it would let every note linger.
_CUT_NOTE_PRICES = {"lstm": 4, "cnn": 1.5}
_LEAST_GAIN = 3e-4  # anything less is chance
_ONSET_MOVES: list[Move] = [{"early": 0.8}, {"late": 0.8}, {"early": 0.8, "late": -0.8}]


def search(start: Settings, moves: list[Move], quality: Callable[[Settings], float], most_tries: int) -> Settings:
    """Add each move to a dataclass's fields, either way, for as long as that helps. Then do so with half moves."""
    judged, best = functools.cache(quality), start
    for scale in (1, 0.5):
        before = None
        while best != before:
            before = best
            for move, sign in ((move, sign) for move in moves for sign in (scale, -scale)):
                while judged.cache_info().misses < most_tries:
                    changes: Any = {name: round(getattr(best, name) + sign * step, 3) for name, step in move.items()}
                    tried = replace(best, **changes)  # type: ignore[type-var]
                    if not judged(tried) > judged(best) + _LEAST_GAIN:
                        break
                    best = tried
    return best


def with_onset_thresholds(
    validation: LiveValidation, model: LiveModel, response: str, delay_ms: float, tries: int
) -> DecoderSettings:
    """The model's decoder, with the best F1 that a response can have within a median delay."""

    def quality(thresholds: Any) -> float:
        figures = validation.figures(replace(model.decoder, **{response: thresholds}), response)
        excess_ms = np.fmax(0, figures["delay_median_ms"] - delay_ms)
        return (figures["f1"] + figures["f1_by_250_ms"]) / 2 - _F1_PER_MS * excess_ms

    moves: list[Move] = _ONSET_MOVES + [{"second_chance": 0.8}] * model.network.second_chance
    return replace(model.decoder, **{response: search(getattr(model.decoder, response), moves, quality, tries)})


def _pedal_quality(figures: Mapping[str, float], price: float) -> float:
    return figures["pedal"] - price * max(0, figures["false_presses_a_minute"] - 1)


def _print_figures(label: str, figures: Mapping[str, float]) -> None:
    print(f"{label}:", ", ".join(f"{name} {value:.3g}" for name, value in figures.items()))


def _live_decoder(model: LiveModel, clips: list[Clip], delays_ms: Mapping[str, float], tries: int) -> DecoderSettings:
    validation = LiveValidation(model, clips, half_hops=not delays_ms.keys().isdisjoint(model.decoder.half_hops))
    for response, delay_ms in delays_ms.items():
        model = replace(model, decoder=with_onset_thresholds(validation, model, response, delay_ms, tries))

    def releases(settings: DecoderSettings) -> float:
        figures = validation.figures(settings)
        price = _CUT_NOTE_PRICES[model.architecture]
        quality = figures["frame_f1"] + figures["prompt_ends"] - price * figures["cut_notes"]
        return quality if settings.release_sum >= 0 else -np.inf

    def pedal(settings: Any) -> float:
        figures = validation.figures(replace(decoder, pedal=settings))
        valid = 0 <= settings.bias_share <= 1 and settings.lift_threshold <= settings.press_threshold
        return _pedal_quality(figures, _LIVE_PRESS) if valid else -np.inf

    decoder = search(model.decoder, [{"release_sum": 4}, {"release_threshold": 0.6}], releases, tries)
    moves: list[Move] = [{"press_threshold": 0.8}, {"lift_threshold": 0.8}, {"bias_share": 0.5}]
    decoder = replace(decoder, pedal=search(decoder.pedal, moves, pedal, tries))
    for response in delays_ms:
        _print_figures(f"{response}, held out", validation.figures(decoder, response))
    return decoder


def _file_decoder(model: FileModel, clips: list[Clip], tries: int) -> Any:
    validation = FileValidation(model, clips)

    def notes(settings: Any) -> float:
        figures = validation.figures(settings)
        ends = (figures["offset_f1"] + figures["frame_f1"]) / 4
        return figures["onset_f1"] + ends + _F1_PER_WHOLE_CHORDS * np.nan_to_num(figures["whole_chords"])

    def pedal(settings: Any) -> float:
        valid = 0 <= settings.pedal_bias_share <= 1
        return _pedal_quality(validation.figures(settings), _FILE_PRESS) if valid else -np.inf

    moves: list[Move] = [{"pedal_threshold": 0.8}, {"pedal_bias_share": 0.3}]
    decoder = search(model.decoder, [*moves, moves[0] | moves[1]], pedal, tries)
    moves = [{"strike_threshold": 0.4}, {"chord_allowance": 0.8}, {"release_threshold": 0.4}]
    decoder = search(decoder, moves, notes, tries)
    _print_figures("held out", validation.figures(decoder))
    return decoder


def calibrated(model: Model, clips: list[Clip], delays_ms: Mapping[str, float], most_tries: int) -> Model:
    """``delays_ms`` has the limit on the median delay for each response that is to be chosen. A bilstm has none."""
    if isinstance(model, LiveModel):
        return replace(model, decoder=_live_decoder(model, clips, delays_ms, most_tries))
    return replace(model, decoder=_file_decoder(model, clips, most_tries))
