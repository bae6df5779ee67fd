"""Cameras through MuJoCo Warp's ray tracer, on every core, with no OpenGL or display."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from mjbatch import Batch

from lerobot_bottle.sim import appearance
from lerobot_bottle.sim.background import Background
from lerobot_bottle.sim.model import SHOWN, ModelFields, kinematic_model
from lerobot_bottle.sim.noise import uniform
from lerobot_bottle.sim.randomization import Draw, Randomization
from lerobot_bottle.workers import cores

wp.config.log_level = wp.LOG_WARNING

_RAYS_PER_PASS = 300_000
_POSES = ("geom_xpos", "geom_xmat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir")


@wp.kernel(enable_backward=False)
def _develop(
    bgra: wp.array2d[wp.uint32],
    gain: wp.array[float],
    noise: wp.array[float],
    noise_seed: wp.array[int],
    rgb: wp.array3d[wp.uint8],
) -> None:
    """Unpack the ray tracer's pixels, with the sensor's gain and uniform noise of standard deviation `noise`."""
    frame, pixel = wp.tid()
    bits = wp.randu(wp.rand_init(noise_seed[frame], pixel))
    for channel in range(3):
        shift = wp.uint32(16 - 8 * channel)
        level = float((bgra[frame, pixel] >> shift) & wp.uint32(255))
        grain = (float((bits >> shift) & wp.uint32(255)) - 127.5) * 3.464 * noise[frame]
        rgb[frame, pixel, channel] = wp.uint8(wp.clamp(level * gain[frame] + grain + 0.5, 0.0, 255.0))


class _Tracer:
    """One thread's copy of the scene, for up to `capacity` frames a pass."""

    def __init__(
        self,
        model: mujoco.MjModel,
        capacity: int,
        cameras: list[int],
        size: tuple[int, int],
        shadows: bool,
        behind: Background | None,
        marked: str,
    ) -> None:
        # By geom, with a last place for rays that meet none.
        self._marked = np.append(model.geom_bodyid == model.body(marked).id, False) if marked else None
        self._photos = behind.photographs(*size) if behind else None
        self._capacity = capacity
        self._poser = Batch(model, capacity, num_threads=1)
        self._poses = {name: self._poser.bind(name, np.float32) for name in _POSES}
        self._model = mjw.put_model(model)
        self._data = mjw.make_data(model, nworld=capacity, nconmax=1, njmax=1)
        self._per_world: dict[str, np.ndarray] = {}
        self._context = mjw.create_render_context(
            model,
            nworld=capacity,
            cam_res=size,
            cam_active=cameras,
            render_rgb=True,
            render_depth=self._photos is not None,
            render_seg=bool(marked),
            use_shadows=shadows,
            enable_backface_culling=False,  # The backdrop is seen from inside.
            enable_specular=False,
            enable_emission=False,
            **(behind.splats if behind else {}),
        )
        # Filtering textures would take a fifth of a frame's time on a CPU, and ours are smooth already.
        self._textures = [
            wp.Texture2D(model.tex(index).data, filter_mode=wp.TextureFilterMode.CLOSEST) for index in range(model.ntex)
        ]
        self._context.textures = wp.array(self._textures, dtype=wp.Texture2D)

    def _model_field(self, name: str) -> np.ndarray:
        """A writable view of a field of the ray tracer's model, with a row per world."""
        if name not in self._per_world:
            shared = getattr(self._model, name)
            own = wp.array(np.repeat(shared.numpy(), self._capacity, axis=0), dtype=shared.dtype)
            setattr(self._model, name, own)
            self._per_world[name] = own.numpy()
        return self._per_world[name]

    def trace(
        self, fields: ModelFields, qpos: np.ndarray, photo: np.ndarray, sensor: list[wp.array], out: np.ndarray
    ) -> None:
        """`photo` chooses each frame's photograph, if there are any, by a number from 0 to 1."""
        count = len(qpos)
        for name, values in fields.items():
            if name.endswith(("_pos", "_quat")):
                self._poser.expand(name)[:count] = values
            elif name.startswith(("geom_size", "mat_", "light_")):
                self._model_field(name)[:count] = values
        self._poser.bind("qpos")[:count] = qpos
        self._poser.forward(np.arange(count))
        for name, values in self._poses.items():
            target = getattr(self._data, name).numpy()
            target[:count] = values[:count].reshape(count, *target.shape[1:])
        # All worlds share one precomputed set of rays. Stretching a camera's x and y axes widens its view.
        stretch = np.tan(np.radians(fields["cam_fovy"]) / 2) / np.tan(np.radians(fields.model.cam_fovy) / 2)
        self._data.cam_xmat.numpy()[:count, :, :, :2] *= stretch[:, :, None, None]
        data = copy.copy(self._data)
        data.nworld = count
        mjw.refit_bvh(self._model, data, self._context)
        mjw.render(self._model, data, self._context)
        if self._photos is not None:
            drawn, depth = (
                values.numpy()[:count].reshape(out.shape[:-1])
                for values in (self._context.rgb_data, self._context.depth_data)
            )
            np.copyto(drawn, self._photos[(photo * len(self._photos)).astype(int), None], where=depth == 0)
        if self._marked is not None:
            out[..., 3] = self._marked[self._context.seg_data.numpy()[:count, :, 0]].reshape(out.shape[:-1])
        pixels = wp.array(out.reshape(count, -1, out.shape[-1]), dtype=wp.uint8, copy=False)
        wp.launch(_develop, dim=pixels.shape[:2], inputs=[self._context.rgb_data, *sensor, pixels])


class Cameras:
    """Draws any moment of any episode. A frame depends only on its seed, control step and joint positions.

    Args:
        shape_scene: Sets the fields that the task's draws change, such as the size of an object.
        marked: A body. Frames then have a fourth channel, which is 1 where it is seen and otherwise 0.
    """

    def __init__(
        self,
        spec: mujoco.MjSpec,
        randomization: Randomization,
        shape_scene: Callable[[ModelFields, Draw], None],
        names: Sequence[str],
        height: int,
        width: int,
        shadows: bool,
        behind: Background | None = None,
        marked: str = "",
    ) -> None:
        appearance.add_textures(spec)
        for name in behind.hides if behind else ():
            spec.delete(spec.geom(name))
        self._model = kinematic_model(spec)
        self._randomization, self._shape_scene = randomization, shape_scene
        self._names = sorted(names, key=lambda name: self._model.cam(name).id)
        self._order = {name: self._names.index(name) for name in names}
        self.size = (height, width)
        self._frame_shape = (len(names), height, width, 4 if marked else 3)
        self._capacity = int(np.clip(_RAYS_PER_PASS // (len(names) * height * width), 1, 32))
        self._settings = ([self._model.cam(name).id for name in self._names], (width, height), shadows, behind, marked)
        self._threads = cores()
        self._tracers: list[_Tracer] = []
        self._pool = ThreadPoolExecutor(self._threads)

    def render(
        self, seeds: np.ndarray, control_steps: np.ndarray, qpos: np.ndarray, looks: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """RGB frames by camera, each (frames, height, width, 3), for a row of `qpos` each.

        `looks` are other seeds to take the colours, textures, light and camera settings from.
        """
        out = np.empty((len(seeds), *self._frame_shape), dtype=np.uint8)
        if not len(seeds):
            return {}
        threads = min(self._threads, len(seeds))
        passes = np.array_split(np.arange(len(seeds)), threads * -(-len(seeds) // (threads * self._capacity)))
        todo = iter([slice(rows[0], rows[-1] + 1) for rows in passes if len(rows)])

        def trace(tracer: _Tracer, rows: slice) -> None:
            draw = self._randomization.draw(seeds[rows])
            fields = ModelFields(self._model, len(out[rows]))
            self._shape_scene(fields, draw | {SHOWN: qpos[rows, self._model.nq :]})
            if looks is not None:
                draw = self._randomization.draw(looks[rows])
            appearance.randomize(fields, draw)
            noise_seed = uniform(seeds[rows], "image_noise", step=control_steps[rows]) * 2**31
            sensor = [wp.array(draw[name][:, 0], dtype=float) for name in ("image_gain", "image_noise")]
            photo = uniform((seeds if looks is None else looks)[rows], "photograph")[:, 0]
            sensor.append(wp.array(noise_seed[:, 0], dtype=int))
            tracer.trace(fields, qpos[rows, : self._model.nq], photo, sensor, out[rows])

        def drain(tracer: _Tracer) -> None:
            for rows in todo:
                trace(tracer, rows)

        with wp.ScopedDevice("cpu"):
            while len(self._tracers) < threads:
                # A tracer's first pass builds its kernels, which Warp cannot do in two threads at once.
                self._tracers.append(_Tracer(self._model, self._capacity, *self._settings))
                trace(self._tracers[-1], slice(0, 1))
            list(self._pool.map(drain, self._tracers[:threads]))
        return {name: out[:, index] for name, index in self._order.items()}
