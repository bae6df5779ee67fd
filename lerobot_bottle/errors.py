"""Errors that the user can fix. Commands print them without a traceback."""

from collections.abc import Collection

_NO_DRIVER = (
    "Real and emulated arms need LeRobot's servo driver, rustypot, which has no Linux wheel for Python 3.14. "
    "Run `make install-arm` and `source .venv-arm/bin/activate`, or compile it with `pip install '.[arm]'`."
)


class UserError(ValueError):
    """Bad input. The message names the cause and the fix."""


def require_choice(what: str, value: object, valid: Collection[object]) -> None:
    if not any(value == choice for choice in valid):
        raise UserError(f"Unknown {what} {value!r}. Valid: {', '.join(map(str, valid))}.")


def require_between(what: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise UserError(f"{what} must be a number from {low:,} to {high:,}, not {value!r}.")


def listed(lines: list[str], most: int = 6) -> str:
    """The first lines as a list inside a message."""
    shown = [line[:400] for line in lines[:most]] + [f"and {len(lines) - most} more"] * (len(lines) > most)
    return "".join(f"\n  - {line}" for line in shown) + "\n"


def user_cause(error: BaseException | None) -> UserError | None:
    """The `UserError` behind an error, if any: draccus wraps whatever a config raises."""
    while error is not None and not isinstance(error, UserError):
        if isinstance(error, ImportError) and "rustypot" in str(error):
            return UserError(_NO_DRIVER)
        error = error.__cause__
    return error
