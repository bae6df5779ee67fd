"""The tasks. A task is one folder and one `register` line. Importing this loads no simulator."""

from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.options import TaskOptions, register

register(BottleLiftOptions)

__all__ = ["TaskOptions", "register"]
