"""The hand on the emulated leader arm, which keeps time with `lerobot-record`."""

import time
from collections.abc import Callable
from itertools import cycle

import numpy as np

from lerobot_bottle.hardware.emulator.desk import Desk
from lerobot_bottle.robots.so101 import SO101
from lerobot_bottle.tasks.bottle_lift import HOME

_HESITATION_S = 1.0
_PAUSE_S = 0.1
_RETURN_PER_STEP = 2.5
_START_SCATTER = 8


class Hand:
    """Waits a second, as people do, plays an episode, and returns while the scene is reset.

    Its clock starts when the leader is first read, and waits while an episode is saved.

    Args:
        recorded: The actions of episodes to play in turn. With none, the expert plays.
        on_end: Called when an episode's time is up.
    """

    def __init__(
        self, desk: Desk, episode_s: float, reset_s: float, recorded: list[np.ndarray], on_end: Callable[[], object]
    ) -> None:
        self._desk, self._episode_s, self._cycle_s, self._on_end = desk, episode_s, episode_s + reset_s, on_end
        self._recorded = cycle(recorded) if recorded else None
        self._random = np.random.default_rng(desk.task.seeds[0])
        self._began = self._last_read = -np.inf
        self._due = self._playing = False
        self._prepare()
        self.pose = self._start if recorded else desk.reading

    def _prepare(self) -> None:
        self._actions, self._step = next(self._recorded) if self._recorded else None, 0
        scattered = np.array(HOME) + self._random.uniform(-_START_SCATTER, _START_SCATTER, len(HOME))
        self._start = (
            self._desk.task.arm.as_read(SO101.to_rad(scattered))[0] if self._actions is None else self._actions[0]
        )

    def was_read(self) -> None:
        now = time.monotonic()
        if now - self._last_read > _PAUSE_S and 0 <= self._last_read - self._began < _HESITATION_S:
            self._began = now
        elif now - self._began >= self._cycle_s:
            self._began, self._due = now, True
        self._last_read = now

    def step(self) -> None:
        elapsed, idle = self._last_read - self._began, time.monotonic() - self._last_read > 10 * _PAUSE_S
        if self._playing and (self._due or (idle and elapsed > _HESITATION_S) or elapsed >= self._episode_s):
            self._playing = False
            self._on_end()
            self._desk.remove_bottle()
            self._prepare()
        if self._due:
            self._due, self._playing = False, True
            self._desk.place_bottle()
            self._desk.expert.reset()
        if not self._playing and not idle:
            way = self._start - self.pose
            self.pose = self.pose + way / max(1, np.abs(way).max() / _RETURN_PER_STEP)
        elif self._playing and elapsed >= _HESITATION_S:
            actions = self._actions
            self.pose = self._desk.expert.act()[0] if actions is None else actions[min(self._step, len(actions) - 1)]
            self._step += 1
