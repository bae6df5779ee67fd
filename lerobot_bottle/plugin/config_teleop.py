from dataclasses import dataclass

from lerobot.teleoperators.config import TeleoperatorConfig


@TeleoperatorConfig.register_subclass("sim_expert")
@dataclass
class SimExpertConfig(TeleoperatorConfig):
    """The task's scripted expert, for --robot.type=sim."""


@TeleoperatorConfig.register_subclass("sim_keyboard")
@dataclass
class SimKeyboardConfig(TeleoperatorConfig):
    """Keys that move the simulated SO-101's jaws, for --robot.type=sim."""
