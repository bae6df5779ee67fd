from dataclasses import replace

import numpy as np
import pytest

from lerobot_bottle.rollout import expert, rollout
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.task import Outcome


@pytest.mark.parametrize("name", ["bottle_lift", "cup_pour"])
def test_the_expert_fares_the_same_on_both_back_ends(name):
    usual = TaskOptions.from_dict({"type": name})
    # Two batches, so that worlds are reset with other objects.
    tasks = [options.make(3) for options in (usual, replace(usual, backend="warp"))]
    for host, device in zip(*(rollout(task, expert(task), range(6)) for task in tasks), strict=True):
        assert host.outcome is device.outcome is Outcome.SUCCESS
        assert 0 < np.abs(host.qpos[:20] - device.qpos[:20]).max() < 2e-3  # Single precision, before any touch.


def test_a_world_that_blows_up_ends_alone():
    task = TaskOptions.from_dict({"type": "bottle_lift", "backend": "warp"}).make(2)
    task.reset(np.arange(2))
    task.batch.bind("qvel")[0, 0] = np.nan
    task.step(task.resting_action())
    assert task.outcome.tolist() == [Outcome.NON_FINITE, Outcome.RUNNING]


def test_only_another_back_end_is_recorded():
    usual = TaskOptions.from_dict({"type": "bottle_lift"})
    warp = replace(usual, backend="warp")
    assert warp.record() == usual.record() | {"backend": "warp"} and "backend" not in usual.record()
    assert warp.describe() == usual.describe()
