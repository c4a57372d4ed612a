"""The audit command."""

from pathlib import Path
from typing import Annotated, Any

from heterotree.cli import options
from heterotree.cli.likelihood import Alignment


def audit(
    alignment: Alignment,
    /,
    *,
    outgroup: str | None = None,
    clades: Path | None = None,
    thorough: bool = False,
    model: Annotated[str, options.MODEL] = "auto",
    mixture: str | None = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    data: options.Data = options.ALL_DATA,
    output: options.Output = options.DEFAULT_OUTPUT,
    dry_run: options.DryRun = False,
) -> None:
    """Say which clades to trust, and which depend on assumptions about composition.

    Parameters
    ----------
    outgroup
        Root on these taxa: A,B or a file of names.
    clades
        A table of taxa and their groups, then any hypotheses such as "Name = A + B".
    thorough
        Add full searches under the mixtures, Bayesian CAT and random recodings.
    model
        The homogeneous model that the others are compared with. By default the best by BIC.
    mixture
        For proteins: C10 to C60. By default C20.
    """
    from heterotree.api.audit import audit

    arguments: dict[str, Any] = {"outgroup": outgroup, "clades": clades, "thorough": thorough}
    arguments |= {"model": model, "mixture": mixture, "seed": seed, "threads": threads}
    arguments |= {"scheduler": scheduler, "dry_run": dry_run}
    output.show(
        audit(alignment, **arguments, **data.arguments(), **output.arguments(alignment, "audit"))
    )
