"""The file that LeRobot's EnvHub route loads."""

from functools import partial
from typing import Any

from lerobot_bottle.plugin.vector_env import LeRobotVectorEnv


def vector_env_fns(task: str, n_envs: int, options: dict[str, Any] | None = None, **more: Any) -> dict[str, Any]:
    """A task's `options` come apart from the rest, since one of them may be called `task` too."""
    return {task: {0: partial(LeRobotVectorEnv, n_envs, **{"type": task, **(options or {}), **more})}}
