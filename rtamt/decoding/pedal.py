"""When the live sustain pedal goes down and comes up."""

from dataclasses import dataclass

_SHORTEST_LIFT_S = 0.1  # a synth's dampers need a moment
_BIAS_S = 5.0
_LONGEST_STEP_S = 0.1  # lost audio moves the clock further than one frame can speak for


@dataclass(frozen=True)
class PedalSettings:
    """Thresholds are logits."""

    press_threshold: float = 0.4
    lift_threshold: float = 0.0
    bias_share: float = 0.5  # of the logit's recent mean, which is taken for the room's own ringing


class PedalFollower:
    """A wrong press would make a synth hold notes that have stopped. So the end of any note lifts the pedal."""

    def __init__(self) -> None:
        self.down = False
        self._lifted_s = -_SHORTEST_LIFT_S
        self.usual = 0.0  # the logit's recent mean, which is one network's own
        self._last_s = 0.0

    def step(self, settings: PedalSettings, logit: float, now_s: float, *, ringing: bool, damped: bool) -> bool:
        """Whether it has just moved. ``ringing``: some note sounds. ``damped``: one has just stopped."""
        if ringing:
            self.usual += (logit - self.usual) * min(now_s - self._last_s, _LONGEST_STEP_S) / _BIAS_S
        self._last_s = now_s
        logit -= settings.bias_share * self.usual
        if self.down:
            moves = logit < settings.lift_threshold or damped or not ringing
        else:
            moves = logit > settings.press_threshold and ringing and now_s - self._lifted_s >= _SHORTEST_LIFT_S
        if moves:
            self.down, self._lifted_s = not self.down, now_s
        return moves
