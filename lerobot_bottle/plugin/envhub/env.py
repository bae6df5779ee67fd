"""The file that LeRobot's EnvHub route loads."""

from functools import partial
from typing import Any

from lerobot_bottle.plugin.vector_env import LeRobotVectorEnv


def vector_env_fns(task: str, n_envs: int, **options: Any) -> dict[str, dict[int, Any]]:
    return {task: {0: partial(LeRobotVectorEnv, n_envs, **{"type": task, **options})}}
