"""How each episode looks: colours, textures, light and camera mounting."""

import mujoco
import numpy as np
from scipy.ndimage import gaussian_filter, zoom
from scipy.spatial.transform import Rotation

from lerobot_bottle.sim.model import ModelFields
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.sim.ranges import TEXTURES

_TEXELS = 64
_LIGHT_DISTANCE_M = 1.8


def _patterns() -> list[np.ndarray]:
    """Grey tiles from 0 to 1, which a material's colour tints: plain, checks, stripes, grain and blotches."""
    y, x = np.indices((_TEXELS, _TEXELS))
    noise = np.random.RandomState(0).standard_normal(x.shape)
    smooth = [gaussian_filter(noise, sigma, mode="wrap") for sigma in ((1, 12), (12, 1), 2, 5)]
    blotches = [(tile - tile.min()) / np.ptp(tile) for tile in smooth]
    return [np.ones(x.shape), (x // 16 + y // 16) % 2, x // 8 % 2, (x + y) // 16 % 2, *blotches]


def add_textures(spec: mujoco.MjSpec) -> None:
    for index, pattern in enumerate(_patterns()):
        smooth = zoom(pattern.astype(float), 2, order=1, mode="grid-wrap", grid_mode=True)
        texture = spec.add_texture(
            name=f"pattern{index}",
            type=mujoco.mjtTexture.mjTEXTURE_2D,
            width=len(smooth),
            height=len(smooth),
            nchannel=4,
        )
        texture.data = np.repeat(255 * (0.7 + 0.3 * smooth), 4).astype(np.uint8).tobytes()


def randomize(fields: ModelFields, draw: Draw) -> None:
    """Apply the draws of `appearance_ranges`."""
    model = fields.model
    for index in range(model.nmat):
        name = model.mat(index).name
        fields["mat_rgba"][:, index, :3] = draw[f"{name}_rgb"]
        texture = np.minimum(draw[f"{name}_texture"][:, 0].astype(int), TEXTURES - 1)
        fields["mat_texid"][:, index, mujoco.mjtTextureRole.mjTEXROLE_RGB] = np.where(texture > 0, texture, -1)
    azimuth, elevation = np.radians(draw["light_azimuth_deg"]), np.radians(draw["light_elevation_deg"])
    toward = np.hstack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    fields["light_pos"][:, 0] = _LIGHT_DISTANCE_M * toward
    fields["light_diffuse"][:, 0] = draw["light_strength"]
    for index in range(model.ncam):
        name = model.cam(index).name
        if f"{name}_shift_m" in draw:
            turn = Rotation.from_rotvec(draw[f"{name}_turn_deg"], degrees=True)
            mounted = Rotation.from_quat(model.cam_quat[index], scalar_first=True) * turn
            fields["cam_quat"][:, index] = mounted.as_quat(scalar_first=True)
            fields["cam_pos"][:, index] += draw[f"{name}_shift_m"]
            fields["cam_fovy"][:, index] += draw[f"{name}_fov_change_deg"][:, 0]
