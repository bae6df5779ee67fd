"""The flags and YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml
from draccus.wrappers.field_metavar import get_metavar
from draccus.wrappers.field_wrapper import FieldWrapper

from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.files import shipped

MAX_YAML_BYTES = 1_000_000

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_draccus_options = FieldWrapper.get_arg_options


def allow_union_flags() -> None:
    """draccus gives argparse a union such as `str | None` to call, which Python 3.14 refuses. Only help reads it."""

    def options(field: FieldWrapper) -> dict[str, Any]:
        found = _draccus_options(field)
        kind = found.get("type", str)
        return found if callable(kind) else found | {"type": str, "metavar": get_metavar(kind)}

    FieldWrapper.get_arg_options = options


def split_flags(args: list[str]) -> dict[str, str]:
    """`--a=1` and `--a 1` alike, as {"--a": "1"}. A flag with no value is true."""
    flags, rest = {}, list(args)
    while rest:
        name, equals, value = rest.pop(0).partition("=")
        flags[name] = value if equals else rest.pop(0) if rest and not rest[0].startswith("--") else "true"
    return flags


def merged(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return settings | {k: merged(settings.get(k, {}), v) if isinstance(v, dict) else v for k, v in changes.items()}


def examples(folder: str = "") -> dict[str, Path]:
    return {path.stem: path for path in sorted((shipped("env_configs") / folder).glob("*.yaml"))}


def find_yaml(what: str, choice: str, folder: str = "", others: tuple[str, ...] = ()) -> Path:
    """A shipped example by its name, or a user's file. `others` are further valid choices, for the error."""
    path = examples(folder).get(choice, Path(choice).expanduser())
    if not path.is_file():
        require_choice(what, choice, [*others, *examples(folder), "or the path of a YAML file"])
    return path


def read_yaml(path: Path) -> Any:
    require_between(f"The size of {path} in bytes", path.stat().st_size, 0, MAX_YAML_BYTES)
    try:
        # Every scalar stays a string, so `1e-2` and `"0.01"` are read as the numbers that they look like.
        content = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not content:
        raise UserError(f"{path} holds no settings. Save it again; `lerobot-bottle list` shows examples.")
    return content


class _UniqueKeyLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError(f"a key appears twice among {', '.join(map(str, mapping))}; keep one.")
        return mapping


def section(what: str, given: Any, valid: list[str]) -> dict[str, Any]:
    if given and not isinstance(given, dict):
        raise UserError(f"Expected lines of `{what}: value`. Valid: {', '.join(valid)}.")
    for key in given or {}:
        require_choice(what, key, valid)
    return given or {}


def number(what: str, text: Any, low: float, high: float) -> float:
    try:
        value = float(text)
    except (TypeError, ValueError):
        raise UserError(f"{what} must be a number such as 0.5, with no unit.") from None
    require_between(what, value, low, high)
    return value


def truth(what: str, text: Any) -> bool:
    require_choice(what, str(text).lower(), _TRUTH)
    return _TRUTH[str(text).lower()]
