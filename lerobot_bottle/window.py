"""Episodes in MuJoCo's interactive viewer. This is the only part that needs a display and OpenGL."""

import sys
import time
from itertools import cycle

import mujoco
import mujoco.viewer
import numpy as np

from lerobot_bottle.rollout import Episode
from lerobot_bottle.sim.model import SHOWN, ModelFields
from lerobot_bottle.tasks.task import Task


def show(task: Task, episodes: list[Episode]) -> None:
    """Replay the episodes in real time, over and over, until the window is closed."""
    model, nominal = (task.drawn_scene().compile() for _ in range(2))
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
            draw = task.randomization.draw(np.array([episode.seed]))
            for qpos in episode.qpos:
                if not viewer.is_running():
                    return
                due = time.monotonic() + 1 / task.info.fps
                fields = ModelFields(nominal, 1)
                task.shape_scene(fields, draw | {SHOWN: qpos[None, model.nq :]})
                with viewer.lock():
                    for name, values in fields.items():
                        getattr(model, name)[:] = values[0]
                    for index in range(model.nmat):
                        model.mat_rgba[index, :3] = draw[f"{model.mat(index).name}_rgb"][0]
                data.qpos[:] = qpos[: model.nq]
                mujoco.mj_forward(model, data)
                viewer.sync()
                time.sleep(max(0, due - time.monotonic()))
