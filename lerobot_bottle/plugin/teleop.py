"""Teleoperators for LeRobot's simulated robot. LeRobot shows them nothing, so they look at the task themselves."""

from queue import SimpleQueue
from typing import Any

import numpy as np
from lerobot.teleoperators.teleoperator import Teleoperator
from lerobot.utils import keyboard_input

from lerobot_bottle.errors import UserError
from lerobot_bottle.plugin.vector_env import LeRobotVectorEnv
from lerobot_bottle.tasks.bottle_lift.jog import KEYS, Jog
from lerobot_bottle.tasks.task import Script, Task


class _SimTeleoperator(Teleoperator):
    is_calibrated = True
    feedback_features: dict[str, type] = {}  # noqa: RUF012
    is_connected = False

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        if LeRobotVectorEnv.latest is None:
            raise UserError(f"--teleop.type={config.type} needs --robot.type=sim with one of this plugin's tasks.")
        self._task = LeRobotVectorEnv.latest
        self._script = self.make_script(self._task)

    def make_script(self, task: Task) -> Script:
        return task.make_script()

    @property
    def action_features(self) -> dict[str, type]:
        return dict.fromkeys(self._task.info.actions, float)

    def get_action(self) -> dict[str, float]:
        if self._task.control_step[0] == 0:
            self._script.reset()
        return dict(zip(self.action_features, np.asarray(self._script.act())[0].tolist(), strict=True))

    def connect(self, calibrate: bool = True) -> None:
        self.is_connected = True

    def disconnect(self) -> None:
        self.is_connected = False

    def calibrate(self) -> None:
        pass

    def configure(self) -> None:
        pass

    def send_feedback(self, feedback: dict[str, Any]) -> None:
        pass


class SimExpert(_SimTeleoperator):
    name, config_class = "sim_expert", None


class SimKeyboard(_SimTeleoperator):
    name, config_class = "sim_keyboard", None
    pressed: SimpleQueue[str] = SimpleQueue()
    """Filled by whichever listener has the keyboard. `lerobot-record` has its own, which `patches` shares."""
    shared = False
    _listener: Any = None

    def make_script(self, task: Task) -> Script:
        return Jog(task, self.pressed)

    def connect(self, calibrate: bool = True) -> None:
        super().connect()
        print("Keys: " + ", ".join(f"{key} {meaning}" for key, (meaning, _) in KEYS.items()))
        if not self.shared:
            self._listener = keyboard_input.create_key_listener(self.pressed.put)

    def disconnect(self) -> None:
        super().disconnect()
        if self._listener:
            self._listener.stop()
