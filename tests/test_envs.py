import os

import gymnasium as gym
import numpy as np
import pytest
from conftest import run_command
from gymnasium.utils.env_checker import check_env

import lerobot_bottle  # noqa: F401
from lerobot_bottle.errors import UserError
from lerobot_bottle.tasks.bottle_lift import BottleLiftOptions

ID = "lerobot_bottle/BottleLift-v0"
STATE = {"obs_type": "environment_state_agent_pos"}


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("options", [STATE, {"observation_height": 24, "observation_width": 32}])
def test_gymnasiums_checker(options):
    env = gym.make(ID, **options)
    check_env(env.unwrapped)
    assert env.metadata["render_fps"] == 30


def test_a_batch_shows_what_single_envs_show():
    size = {"observation_height": 30, "observation_width": 40}
    batch, single = gym.make_vec(ID, 3, **size), gym.make(ID, **size)
    first, _ = batch.reset(seed=7)
    together = batch.step(first["agent_pos"] + 2)[0]
    single.reset(seed=9)
    alone = single.step(first["agent_pos"][2] + 2)[0]
    assert together in batch.observation_space and alone["pixels"]["wrist"].shape == (30, 40, 3)
    np.testing.assert_array_equal(alone["agent_pos"], together["agent_pos"][2])
    for camera in ("front", "wrist"):
        np.testing.assert_array_equal(alone["pixels"][camera], together["pixels"][camera][2])


def test_a_finished_world_restarts_on_the_next_step_from_a_training_seed():
    env = gym.make_vec(ID, 2, **STATE)
    still = env.reset(seed=10_000)[0]["agent_pos"]
    ends = [env.step(still)[2:4] for _ in range(300)]
    assert not np.any(ends[:-1]) and ends[-1][1].all() and not ends[-1][0].any()
    *_, terminated, truncated, info = env.step(still)
    assert not (terminated | truncated).any() and (info["seed"] >= 1_000_000).all()


def test_the_bottle_is_drawn_in_its_colour_and_size():
    def blue_pixels(radius):
        ranges = {"bottle_radius_m": [radius, radius]}
        env = gym.make(ID, randomization={"base": "none", "ranges": ranges}, cameras="front")
        red, _, blue = env.reset(seed=0)[0]["pixels"]["front"].astype(int).T
        return (blue > 3 * red).sum()

    assert blue_pixels(0.025) > 1.3 * blue_pixels(0.017) > 50


def test_the_wrist_camera_is_never_inside_its_mount():
    task = BottleLiftOptions(
        observation_height=16,
        observation_width=16,
        cameras="wrist",
        randomization={"scale": {"image_noise": 0, "textures": 0}},
    ).make(300)
    task.reset(np.arange(300))
    assert np.ptp(task.images()["wrist"], axis=(1, 2)).max(axis=1).min() > 15


@pytest.mark.skipif("MENAGERIE_ROOT" not in os.environ, reason="needs a local copy of MuJoCo Menagerie")
def test_meshes_and_shadows_change_the_picture_a_little():
    plain, meshes, shadows = (
        gym.make(ID, randomization="none", **options).reset(seed=0)[0]["pixels"]["front"].astype(int)
        for options in ({}, {"meshes": True}, {"shadows": True})
    )
    for other in (meshes, shadows):
        assert 0.002 < (np.abs(other - plain).max(axis=-1) > 20).mean() < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cameras": "top"}, "'top'. Valid: front, wrist"),
        ({"obs_type": "pixels"}, "Valid: pixels_agent_pos, environment_state_agent_pos"),
        ({"height": 3}, "'height'. Valid: obs_type, observation_height"),
        ({"servo": "5v"}, "Valid: 7v4, 12v"),
        ({"randomization": "wild"}, "Valid: none, default, wide"),
        ({"observation_width": 100_000}, "from 8 to 2,048"),
    ],
)
def test_a_wrong_option_lists_the_valid_ones(options, message):
    with pytest.raises(UserError, match=message):
        gym.make(ID, **options)


@pytest.mark.parametrize(
    ("action", "message"),
    [([0] * 7, "6 values .shoulder_pan.pos"), ([0, np.nan, 0, 0, 0, 0], "shoulder_lift.pos .* nan")],
)
def test_a_bad_action_is_refused_and_moves_nothing(action, message):
    env = gym.make(ID, **STATE).unwrapped
    env.reset(seed=0)
    with pytest.raises(UserError, match=message):
        env.step(action)
    assert env.simulation.control_step[0] == 0


def test_cameras_need_no_opengl_torch_or_lerobot():
    script = f"""
import sys
sys.modules.update(OpenGL=None, glfw=None)
import gymnasium, lerobot_bottle
assert "mujoco" not in sys.modules
print(gymnasium.make("{ID}").reset(seed=0)[0]["pixels"]["front"].shape)
assert not {{"torch", "lerobot"}} & sys.modules.keys()
"""
    assert "(96, 96, 3)" in run_command("python", "-c", script)
