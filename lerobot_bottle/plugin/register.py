"""Registers everything with LeRobot. Every LeRobot command imports this, so it loads neither MuJoCo nor Warp."""

from lerobot.datasets.storage import register_dataset_reader

import lerobot_bottle.plugin.config_teleop
import lerobot_bottle.policies.act_lite.configuration_act_lite
import lerobot_bottle.policies.hierarchical.configuration_hierarchical
import lerobot_bottle.policies.ppo.configuration_ppo
import lerobot_bottle.policies.processors
import lerobot_bottle.policies.staged.configuration_staged  # noqa: F401
from lerobot_bottle.data import CACHE_FORMAT, CACHE_READER
from lerobot_bottle.plugin.env_config import register_env
from lerobot_bottle.plugin.patches import hook_configs
from lerobot_bottle.tasks import TaskOptions

for options in TaskOptions.get_known_choices().values():
    register_env(options)
register_dataset_reader(CACHE_FORMAT, CACHE_READER)
hook_configs()
