"""Registers everything with LeRobot. Every LeRobot command imports this, so it loads neither MuJoCo nor Warp."""

import sys
from pathlib import Path

import lerobot_bottle.plugin.config_teleop
import lerobot_bottle.policies.act_lite.configuration_act_lite
import lerobot_bottle.policies.hierarchical.configuration_hierarchical
import lerobot_bottle.policies.ppo.configuration_ppo
import lerobot_bottle.policies.processors
import lerobot_bottle.policies.staged.configuration_staged  # noqa: F401
from lerobot_bottle.data import register_cache
from lerobot_bottle.plugin.env_config import register_env
from lerobot_bottle.plugin.patches import hook_configs
from lerobot_bottle.tasks import TaskOptions

for options in TaskOptions.get_known_choices().values():
    register_env(options)
# These commands have no datasets, and loading LeRobot's would add half a second to them.
if Path(sys.argv[0]).stem not in ("lerobot-calibrate", "lerobot-setup-motors", "lerobot-teleoperate"):
    register_cache()
hook_configs()
