"""The tasks. A task is one folder and one `register` line. Importing this loads no simulator."""

from importlib.metadata import entry_points

from lerobot_bottle.tasks.block_lift import BlockLiftOptions
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions
from lerobot_bottle.tasks.bottle_lift_g1 import BottleLiftG1Options
from lerobot_bottle.tasks.bottle_lift_ur5 import BottleLiftUr5Options
from lerobot_bottle.tasks.cup_pour import CupPourOptions
from lerobot_bottle.tasks.follow_gripper import FollowGripperOptions
from lerobot_bottle.tasks.options import TaskOptions, register

register(BottleLiftOptions)
register(BottleLiftG1Options)
register(BottleLiftUr5Options)
register(BlockLiftOptions)
register(CupPourOptions)
register(FollowGripperOptions)
for plugin in entry_points(group="lerobot_bottle.tasks"):  # Other packages' modules, which call `register`.
    plugin.load()

__all__ = ["TaskOptions", "register"]
