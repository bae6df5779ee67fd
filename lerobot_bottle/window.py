"""Episodes in MuJoCo's interactive viewer. This is the only part that needs a display and OpenGL."""

import sys
import time
from itertools import cycle

import mujoco
import mujoco.viewer
import numpy as np

from lerobot_bottle.rollout import Episode
from lerobot_bottle.sim.model import ModelFields
from lerobot_bottle.tasks.task import Task


def show(task: Task, episodes: list[Episode]) -> None:
    """Replay the episodes in real time, over and over, until the window is closed."""
    model = task.drawn_scene().compile()
    model.vis.headlight.active, model.vis.headlight.diffuse = 1, 0.6  # The viewer does not shade by point lights.
    data = mujoco.MjData(model)
    try:
        viewer = mujoco.viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False)
    except RuntimeError as error:  # On macOS, MuJoCo opens windows only under `mjpython`.
        print(f"No window: {error}", file=sys.stderr)
        return
    with viewer:
        viewer.cam.lookat[:], viewer.cam.distance = task.info.overview.look_at, 0.8
        viewer.cam.azimuth, viewer.cam.elevation = 115, -20
        for episode in cycle(episodes):
            fields = ModelFields(model, 1)
            draw = task.randomization.draw(np.array([episode.seed]))
            task.shape_scene(fields, draw)
            with viewer.lock():
                for name, values in fields.items():
                    getattr(model, name)[:] = values[0]
                for index in range(model.nmat):
                    model.mat_rgba[index, :3] = draw[f"{model.mat(index).name}_rgb"][0]
            for qpos in episode.qpos:
                if not viewer.is_running():
                    return
                due = time.monotonic() + 1 / task.info.fps
                data.qpos[:] = qpos
                mujoco.mj_forward(model, data)
                viewer.sync()
                time.sleep(max(0, due - time.monotonic()))
