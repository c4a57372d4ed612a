"""The select command."""

from pathlib import Path
from typing import Annotated, Any, Literal

from heterotree.cli import options
from heterotree.cli.likelihood import Alignment, Partitions


def select(
    alignment: Alignment,
    /,
    *,
    tree: Annotated[Path | None, options.TREE] = None,
    models: str = "auto",
    matrices: str | None = None,
    rates: str | None = None,
    criterion: Literal["bic", "aic", "aicc"] = "bic",
    homogeneous: bool = False,
    exhaustive: bool = False,
    partitions: Partitions = None,
    merge: bool = False,
    recode: options.Recode = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    data: options.Data = options.ALL_DATA,
    output: options.Output = options.DEFAULT_OUTPUT,
    dry_run: options.DryRun = False,
) -> None:
    """Rank substitution models, non-homogeneous ones included.

    Parameters
    ----------
    tree
        Compare the models on this tree. By default a quick one is found.
    models
        Compare these, as in HKY+G4,GTR+F+G4,GG98+G4. auto stands for the usual candidates.
    matrices
        Of the usual candidates, only those with these matrices, as in LG,WAG.
    rates
        Of the usual candidates, only those with these rates, as in E,I,G4,I+G4,R.
    criterion
        Rank by this.
    homogeneous
        Leave non-homogeneous models and profile mixtures out of the usual candidates.
    exhaustive
        Also fit the candidates that look hopeless.
    merge
        With -p: merge the parts that do not need models of their own.
    """
    from heterotree.api.select import select

    arguments: dict[str, Any] = {"tree": tree, "models": models, "criterion": criterion}
    arguments |= {"matrices": matrices, "rates": rates, "partitions": partitions, "merge": merge}
    arguments |= {"homogeneous": homogeneous, "exhaustive": exhaustive, "recode": recode}
    arguments |= {"seed": seed, "threads": threads, "dry_run": dry_run}
    arguments["scheduler"] = scheduler
    output.show(
        select(alignment, **arguments, **data.arguments(), **output.arguments(alignment, "select"))
    )
