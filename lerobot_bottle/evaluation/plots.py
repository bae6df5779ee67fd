"""Results as pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lerobot_bottle.evaluation.report import SUCCESS, Report
from lerobot_bottle.files import atomic


@contextmanager
def figure(path: Path, width: float, height: float, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    """Yield axes, and save them as a PNG. Sizes are in inches."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style), atomic(path) as partial:
        page = Figure((width, height), dpi=100, layout="constrained")
        yield page.subplots(rows, columns)
        page.savefig(partial, format="png", metadata={"Software": None})


def outcome_map(report: Report, path: Path) -> None:
    """Where each episode's object stood, from above, as the robot faces it."""
    markers = iter("XsD^vP*<>p")
    with figure(path, 7, 3.6) as axes:
        for outcome in sorted(report["outcomes"], key=lambda name: name != SUCCESS):
            starts = [trial["metrics"] for trial in report["trials"] if trial["outcome"] == outcome]
            look = {"color": "0.75", "s": 8} if outcome == SUCCESS else {"marker": next(markers), "s": 45}
            left, ahead = ([100 * start[f"start_{axis}_m"] for start in starts] for axis in "yx")
            axes.scatter(left, ahead, label=f"{outcome} ({len(starts)})", **look)
        axes.set(xlabel="cm to the robot's left", ylabel="cm ahead of its base")
        axes.set_aspect("equal", adjustable="datalim")
        axes.invert_xaxis()
        axes.figure.legend(loc="outside upper center", ncols=5, frameon=False, columnspacing=1, handletextpad=0)


def vantage_map(places: Any, shares: Any, path: Path) -> None:
    with figure(path, 8, 3.4, 1, 2) as pair:
        for axes, column, label in zip(pair, (1, 2), ("cm to the left", "cm above the table"), strict=True):
            dots = axes.scatter(100 * places[:, 0], 100 * places[:, column], c=100 * shares, s=12)
            axes.set(xlabel="cm ahead of the base", ylabel=label)
            axes.set_aspect("equal", adjustable="datalim")
        axes.figure.colorbar(dots, label="% of the time in sight")


def suite_chart(suite: Report, path: Path) -> None:
    conditions = suite["conditions"]
    with figure(path, 7, 1.2 + 0.27 * len(conditions)) as axes:
        for who, shift, color in (("policy", -0.15, "C0"), ("expert", 0.15, "0.6")):
            scores = [condition[who] for condition in conditions.values()]
            rows = [row + shift for row in range(len(scores))]
            axes.hlines(rows, *([100 * score["wilson95"][end] for score in scores] for end in (0, 1)), color=color)
            axes.plot([100 * s["successes"] / s["episodes"] for s in scores], rows, "o", color=color, ms=5, label=who)
        axes.set_yticks(range(len(conditions)), list(conditions))
        axes.set(xlabel="success in %, with 95% intervals", ylim=(len(conditions) - 0.5, -0.5))
        axes.figure.legend(loc="outside upper center", ncols=2, frameon=False)


def loss_chart(checkpoints: list[Report], path: Path) -> None:
    """`checkpoints` are scores with their `checkpoint` and `held_out_loss`, oldest first."""
    losses, rates = (
        [c["held_out_loss"] for c in checkpoints],
        [100 * c["successes"] / c["episodes"] for c in checkpoints],
    )
    with figure(path, 7, 3.6) as axes:
        axes.vlines(losses, *([100 * c["wilson95"][end] for c in checkpoints] for end in (0, 1)), color="0.7")
        axes.plot(losses, rates, "o:")
        for place, (checkpoint, point) in enumerate(zip(checkpoints, zip(losses, rates, strict=True), strict=True)):
            offset = (4, 6 if place % 2 else -12)
            axes.annotate(checkpoint["checkpoint"].lstrip("0"), point, offset, textcoords="offset points", fontsize=8)
        axes.set(
            xlabel="L1 loss on held-out episodes, labelled by training step", ylabel="success in %, with 95% intervals"
        )
