"""What varies between episodes: named ranges, in families that are scaled or switched off alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lerobot_bottle.errors import UserError, require_choice
from lerobot_bottle.settings import find_yaml, number, read_yaml, section
from lerobot_bottle.sim.noise import stream_keys, uniform_from_keys

PRESETS = {"none": 0.0, "default": 1.0, "wide": 1.5}
MAX_SCALE = 10

type Draw = dict[str, np.ndarray]
"""Each range's values for some episodes, shaped (episodes, size)."""


@dataclass(frozen=True)
class Range:
    """`size` values drawn uniformly from `low` to `high`.

    Attributes:
        nominal: The value with the family switched off, if not the centre.
        limits: What is physical. A stretched range stops here.
        start: Part of the episode's start, which the preset `none` keeps.
        wide: The ends under the preset `wide`, if they are not 1.5 times as far apart.
    """

    family: str
    low: float | tuple[float, ...]
    high: float | tuple[float, ...]
    limits: tuple[float, float]
    size: int = 1
    nominal: float | tuple[float, ...] | None = None
    start: bool = False
    wide: tuple[float, float] | None = None

    def scaled(self, scale: float) -> np.ndarray:
        """Both ends, shaped (2, size): shrunk towards the nominal value, or stretched about the centre."""
        ends = np.array([self.low, self.high]).reshape(2, -1) * np.ones(self.size)
        if self.wide and scale > 1:
            growth = (np.array(self.wide)[:, None] - ends) / (PRESETS["wide"] - 1)
            return np.clip(ends + (scale - 1) * growth, *self.limits)
        pivot = ends.mean(0) if scale > 1 or self.nominal is None else np.asarray(self.nominal)
        return np.clip(pivot + scale * (ends - pivot), *self.limits)


class Randomization:
    """A task's ranges under a preset, or under `base`, `scale` and `ranges` in a YAML file or a dict."""

    def __init__(self, ranges: Mapping[str, Range], choice: str | Path | dict[str, Any]) -> None:
        if isinstance(choice, dict):
            self.settings = choice
        elif choice in PRESETS:
            self.settings = {"base": choice}
        else:
            self.settings = read_yaml(find_yaml("randomization", str(choice), others=tuple(PRESETS)))
        try:
            self.ends = ends = _resolve(ranges, self.settings)
        except UserError as error:
            raise UserError(f"{choice}: {error}") from None
        self._low, self._high = np.concatenate(list(ends.values()), axis=1)
        self._keys = np.concatenate([stream_keys(name, r.size) for name, r in ranges.items()])
        stops = np.cumsum([r.size for r in ranges.values()])
        self._columns = {name: slice(end - r.size, end) for (name, r), end in zip(ranges.items(), stops, strict=True)}

    def draw(self, seeds: np.ndarray) -> Draw:
        values = self._low + (self._high - self._low) * uniform_from_keys(seeds, self._keys)
        return {name: values[:, columns] for name, columns in self._columns.items()}


def _resolve(ranges: Mapping[str, Range], settings: Any) -> dict[str, np.ndarray]:
    settings = section("key", settings, ["base", "scale", "ranges"])
    base = settings.get("base", "default")
    require_choice("base", base, PRESETS)
    scales = section("family", settings.get("scale"), list(dict.fromkeys(r.family for r in ranges.values())))
    given = section("range", settings.get("ranges"), list(ranges))
    ends = {}
    for name, r in ranges.items():
        scale = max(PRESETS[base], r.start)
        if name in given:
            if not isinstance(given[name], list) or len(given[name]) != 2:
                raise UserError(f"{name} must be a pair such as [{np.min(r.low)}, {np.max(r.high)}].")
            low = number(f"The low end of {name}", given[name][0], *r.limits)
            high = number(f"The high end of {name}", given[name][1], low, r.limits[1])
            r, scale = replace(r, low=low, high=high, nominal=None, wide=None), 1.0
        ends[name] = r.scaled(number(f"The scale of {r.family}", scales.get(r.family, scale), 0, MAX_SCALE))
    return ends
