"""The check command."""

from pathlib import Path
from typing import Annotated, Any

from heterotree.cli import options
from heterotree.cli.likelihood import Alignment


def check(
    alignment: Alignment,
    /,
    *,
    tree: Annotated[Path | None, options.TREE] = None,
    model: Annotated[str, options.MODEL] = "auto",
    replicates: int = 100,
    recode: options.Recode = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    data: options.Data = options.ALL_DATA,
    output: options.Output = options.DEFAULT_OUTPUT,
    dry_run: options.DryRun = False,
) -> None:
    """Test for uneven composition and saturation, and say what to run next.

    Parameters
    ----------
    tree
        Simulate on this tree. By default a quick one is built.
    model
        The model under test. By default GTR+F+G4, or LG+F+G4 for proteins.
    replicates
        How many alignments to simulate.
    """
    from heterotree.api.check import check

    arguments: dict[str, Any] = {"tree": tree, "model": model, "replicates": replicates}
    arguments |= {"recode": recode, "seed": seed, "threads": threads, "dry_run": dry_run}
    arguments["scheduler"] = scheduler
    output.show(
        check(alignment, **arguments, **data.arguments(), **output.arguments(alignment, "check"))
    )
