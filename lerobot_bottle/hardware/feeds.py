"""Telling a live camera from a stale one."""

from typing import Any

import numpy as np

_MAX_AGE_MS = 250
_MOVED_DEG, _REPEATS = 4.0, 8


class StaleCameraError(RuntimeError):
    pass


class Feeds:
    """A camera is stale if its frame is old, or stays exactly the same while the arm moves."""

    def __init__(self, cameras: dict[str, Any]) -> None:
        self._cameras = cameras
        self._first_seen: dict[str, tuple[np.ndarray, np.ndarray, int]] = {}

    def read(self, pose: np.ndarray) -> dict[str, np.ndarray]:
        frames = {}
        for name, camera in self._cameras.items():
            try:
                frames[name] = camera.read_latest(_MAX_AGE_MS)
            except (OSError, RuntimeError) as error:
                raise StaleCameraError(f"The camera {name} gives no fresh frame: {error}") from None
            sample = frames[name][::4, ::4]
            before, pose_then, repeats = self._first_seen.get(name, (sample[:0], pose, 0))
            same = np.array_equal(sample, before)
            self._first_seen[name] = (before, pose_then, repeats + 1) if same else (sample.copy(), pose, 0)
            if same and repeats >= _REPEATS and np.abs(pose - pose_then)[:-1].max() > _MOVED_DEG:
                raise StaleCameraError(f"The camera {name} shows the same picture although the arm has moved.")
        return frames
