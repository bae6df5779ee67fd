"""MuJoCo manipulation tasks for LeRobot. Importing the package registers them with Gymnasium."""

import lerobot_bottle.tasks  # noqa: F401
