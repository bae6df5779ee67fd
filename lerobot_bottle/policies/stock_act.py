"""What LeRobot's own ACT is given in our runs. Its network and its loss stay as they are."""

from typing import Any

from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACT
from lerobot.processor import AbsoluteActionsProcessorStep, RelativeActionsProcessorStep
from lerobot.processor.factory import make_default_policy_processor_steps, make_policy_processor_pipelines
from lerobot.utils.constants import ACTION, OBS_ENV_STATE, OBS_STATE

from lerobot_bottle.policies.processors import FitImagesStep, Processors, with_contract
from lerobot_bottle.policies.scales import mean_and_scale
from lerobot_bottle.policies.vision import load_imagenet_weights


class ActWithHubWeights(ACT):
    """Takes the default ImageNet weights from the Hub, and leaves a config that downloads nothing when loaded."""

    def __init__(self, config: ACTConfig) -> None:
        default = (config.vision_backbone, config.pretrained_backbone_weights) == (
            ACTConfig.vision_backbone,
            ACTConfig.pretrained_backbone_weights,
        )
        if default:
            config.pretrained_backbone_weights = None
        super().__init__(config)
        if default and config.image_features and not config.pretrained_path:
            load_imagenet_weights(self.backbone)


def make_processors(config: ACTConfig, dataset_stats: dict[str, Any] | None, relative: bool) -> Processors:
    stats = dict(dataset_stats or {})
    for key in stats.keys() & {OBS_STATE, OBS_ENV_STATE, ACTION}:
        mean, scale = mean_and_scale(stats, key, relative)
        stats[key] = {**stats[key], "mean": mean, "std": scale}
    stock = make_default_policy_processor_steps(config, stats, normalizer_device=config.device)
    fit = FitImagesStep({key: list(feature.shape[1:]) for key, feature in config.image_features.items()})
    before = [stock.rename_observations, stock.add_batch_dim, stock.to_device, fit, stock.normalize]
    after = [stock.unnormalize, stock.to_cpu]
    if relative:
        before.insert(-1, RelativeActionsProcessorStep(enabled=True))
        after.insert(1, AbsoluteActionsProcessorStep(enabled=True, relative_step=before[-2]))
    return with_contract(make_policy_processor_pipelines(before, after), config)
