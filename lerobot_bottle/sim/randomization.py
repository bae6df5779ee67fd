"""What varies between episodes: named ranges, in families that are scaled or switched off alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.files import shipped
from lerobot_bottle.sim.noise import stream_keys, uniform_from_keys

PRESETS = {"none": 0.0, "default": 1.0, "wide": 1.5}
MAX_SCALE = 10
MAX_YAML_BYTES = 1_000_000

type Draw = dict[str, np.ndarray]
"""Each range's values for some episodes, shaped (episodes, size)."""


@dataclass(frozen=True)
class Range:
    """`size` values drawn uniformly from `low` to `high`.

    Attributes:
        nominal: The value with the family switched off, if not the centre.
        limits: What is physical. A stretched range stops here.
        start: Part of the episode's start, which the preset `none` keeps.
    """

    family: str
    low: float
    high: float
    limits: tuple[float, float]
    size: int = 1
    nominal: float | tuple[float, ...] | None = None
    start: bool = False

    def scaled(self, scale: float) -> np.ndarray:
        """Both ends, shaped (2, size): shrunk towards the nominal value, or stretched about the centre."""
        ends = np.array([[self.low], [self.high]]) * np.ones(self.size)
        pivot = ends.mean(0) if scale > 1 or self.nominal is None else np.asarray(self.nominal)
        return np.clip(pivot + scale * (ends - pivot), *self.limits)


class Randomization:
    """A task's ranges under a preset, or under `base`, `scale` and `ranges` in a YAML file or a dict."""

    def __init__(self, ranges: Mapping[str, Range], choice: str | Path | dict[str, Any]) -> None:
        if isinstance(choice, dict):
            self.settings = choice
        else:
            self.settings = {"base": choice} if choice in PRESETS else _read_yaml(str(choice))
        try:
            ends = _resolve(ranges, self.settings)
        except UserError as error:
            raise UserError(f"{choice}: {error}") from None
        self._low, self._high = np.concatenate(list(ends.values()), axis=1)
        self._keys = np.concatenate([stream_keys(name, r.size) for name, r in ranges.items()])
        stops = np.cumsum([r.size for r in ranges.values()])
        self._columns = {name: slice(end - r.size, end) for (name, r), end in zip(ranges.items(), stops, strict=True)}

    def draw(self, seeds: np.ndarray) -> Draw:
        values = self._low + (self._high - self._low) * uniform_from_keys(seeds, self._keys)
        return {name: values[:, columns] for name, columns in self._columns.items()}


def _read_yaml(choice: str) -> dict[str, Any]:
    examples = {path.stem: path for path in sorted(shipped("env_configs").glob("*.yaml"))}
    path = examples.get(choice, Path(choice).expanduser())
    if not path.is_file():
        require_choice("randomization", choice, [*PRESETS, *examples, "or the path of a YAML file"])
    require_between(f"The size of {path} in bytes", path.stat().st_size, 0, MAX_YAML_BYTES)
    try:
        # Every scalar stays a string, so `1e-2` and `"0.01"` are read as the numbers that they look like.
        return yaml.load(path.read_bytes(), _UniqueKeyLoader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


class _UniqueKeyLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError(f"a key appears twice among {', '.join(mapping)}; keep one.")
        return mapping


def _section(what: str, section: Any, valid: list[str]) -> dict[str, Any]:
    if section and not isinstance(section, dict):
        raise UserError(f"Expected lines of `{what}: value`. Valid: {', '.join(valid)}.")
    for key in section or {}:
        require_choice(what, key, valid)
    return section or {}


def _number(what: str, text: Any, low: float, high: float) -> float:
    try:
        value = float(text)
    except (TypeError, ValueError):
        raise UserError(f"{what} must be a number such as 0.5, with no unit.") from None
    require_between(what, value, low, high)
    return value


def _resolve(ranges: Mapping[str, Range], settings: Any) -> dict[str, np.ndarray]:
    settings = _section("key", settings, ["base", "scale", "ranges"])
    base = settings.get("base", "default")
    require_choice("base", base, PRESETS)
    scales = _section("family", settings.get("scale"), list(dict.fromkeys(r.family for r in ranges.values())))
    given = _section("range", settings.get("ranges"), list(ranges))
    ends = {}
    for name, r in ranges.items():
        scale = max(PRESETS[base], r.start)
        if name in given:
            if not isinstance(given[name], list) or len(given[name]) != 2:
                raise UserError(f"{name} must be a pair such as [{r.low}, {r.high}].")
            low = _number(f"The low end of {name}", given[name][0], *r.limits)
            high = _number(f"The high end of {name}", given[name][1], low, r.limits[1])
            r, scale = replace(r, low=low, high=high, nominal=None), 1.0
        ends[name] = r.scaled(_number(f"The scale of {r.family}", scales.get(r.family, scale), 0, MAX_SCALE))
    return ends
