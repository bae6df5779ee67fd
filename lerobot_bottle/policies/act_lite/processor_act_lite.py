from typing import Any

from lerobot.processor.factory import make_default_pre_post_processors

from lerobot_bottle.policies.act_lite.configuration_act_lite import ActLiteConfig
from lerobot_bottle.policies.processors import Processors, load_processors, with_contract


def make_act_lite_pre_post_processors(config: ActLiteConfig, dataset_stats: Any = None) -> Processors:
    """LeRobot's steps with nothing to normalise, since the model does that, and the contract."""
    return with_contract(make_default_pre_post_processors(config, None), config)


make_act_lite_pre_post_processors_from_pretrained = load_processors
