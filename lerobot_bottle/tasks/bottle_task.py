"""A lift whose object is the bottle."""

import numpy as np

from lerobot_bottle.sim.model import ModelFields
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.bottle import Bottle, shape_bottle
from lerobot_bottle.tasks.lift_task import LiftTask
from lerobot_bottle.tasks.options import TaskOptions

_RAISED = "bottle_mass_raised_m"


class BottleTask(LiftTask):
    """Its ranges include the bottle's `radius_m`, `height_m`, `mass_kg` and `friction`."""

    def __init__(self, options: TaskOptions, worlds: int, speed_limit_rad_s: float) -> None:
        super().__init__(options, worlds, speed_limit_rad_s)
        raised = self.draw[_RAISED][:, 0] if _RAISED in self.draw else np.zeros(worlds)
        self.bottle = Bottle(self.batch, self.draw["bottle_radius_m"][:, 0], self.draw["bottle_height_m"][:, 0], raised)
        self.lifted = self.bottle

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        radius, height, mass, friction = (
            draw[f"bottle_{name}"][:, 0] for name in ("radius_m", "height_m", "mass_kg", "friction")
        )
        shape_bottle(fields, radius, height, mass, friction, draw[_RAISED][:, 0] if _RAISED in draw else 0)

    def stand_bottle(self, worlds: np.ndarray, xy: np.ndarray) -> None:
        """Where these worlds' episodes begin."""
        self.bottle.stand(worlds, xy)
        self.begin_lift(worlds, xy)

    def evidence(self) -> dict[str, np.ndarray]:
        return {
            "bottle_pose": self.bottle.pose,
            "bottle_radius_m": self.bottle.radius,
            "bottle_height_m": self.bottle.height,
            **({_RAISED: self.bottle.raised} if _RAISED in self.draw else {}),
            **super().evidence(),
        }
