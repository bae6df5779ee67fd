from dataclasses import dataclass
from pathlib import Path

from lerobot.cameras.configs import CameraConfig

EMULATED = "emulated"


@CameraConfig.register_subclass(EMULATED)
@dataclass
class EmulatedCameraConfig(CameraConfig):
    """A camera of `lerobot-bottle emulate`. Its frames are cropped and scaled to the size that is asked for."""

    # The camera's file in the emulator's folder.
    path: Path
