"""The emulator's cameras as a LeRobot camera type."""

import time
from typing import Any

import cv2
import numpy as np
from lerobot.cameras.camera import Camera
from lerobot.utils.errors import DeviceNotConnectedError

from lerobot_bottle.hardware.emulator.config_camera import EmulatedCameraConfig
from lerobot_bottle.hardware.emulator.link import FrameFile
from lerobot_bottle.runtime import centre_crop


class EmulatedCamera(Camera):
    def __init__(self, config: EmulatedCameraConfig) -> None:
        super().__init__(config)
        self._path, self._seen = config.path.expanduser(), 0.0
        self._file: FrameFile | None = None

    @property
    def is_connected(self) -> bool:
        return self._file is not None

    @staticmethod
    def find_cameras() -> list[dict[str, Any]]:
        return []

    def connect(self, warmup: bool = True) -> None:
        if not self._path.is_file():
            raise ConnectionError(f"No emulated camera at {self._path}. Start `lerobot-bottle emulate`.")
        self._file = FrameFile(self._path)

    def disconnect(self) -> None:
        self._file = None

    def read_latest(self, max_age_ms: int = 500) -> np.ndarray:
        if self._file is None:
            raise DeviceNotConnectedError(f"{self._path} is not connected.")
        frame, self._seen = self._file.read()
        if (age_ms := 1000 * (time.time() - self._seen)) > max_age_ms:
            raise TimeoutError(f"The latest frame of {self._path} is {age_ms:.0f} ms old.")
        height, width = self.height or frame.shape[0], self.width or frame.shape[1]
        part = frame[centre_crop(frame.shape[0], frame.shape[1], height, width)]
        return cv2.resize(
            part, (width, height), interpolation=cv2.INTER_AREA if len(part) > height else cv2.INTER_LINEAR
        )

    def async_read(self, timeout_ms: float = 200) -> np.ndarray:
        deadline = time.monotonic() + timeout_ms / 1000
        while self._file and self._file.read()[1] == self._seen:
            if time.monotonic() > deadline:
                raise TimeoutError(f"No new frame from {self._path} in {timeout_ms} ms.")
            time.sleep(0.002)
        return self.read_latest()

    def read(self) -> np.ndarray:
        return self.async_read(10_000)
