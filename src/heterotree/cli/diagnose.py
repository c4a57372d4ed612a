"""The diagnose command."""

import os
import sys

from heterotree.cli import options


def diagnose(
    chains: list[str],
    /,
    *,
    burnin: str | None = None,
    every: int = 1,
    last: int | None = None,
    output: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Judge the convergence of a bayes run, or of PhyloBayes chains.

    Parameters
    ----------
    chains
        Folders of bayes runs, finished or not, or chains by their name or by any of their files.
    burnin
        Samples to skip at the start of each chain: 100, 0.25 or 25%. By default a fifth.
    every
        Use one sample in this many.
    last
        Use no sample after this one. bpcomp's -x 100 2 500 is --burnin 100 --every 2 --last 500.
    """
    from heterotree.api.diagnose import diagnose
    from heterotree.runs.folder import RESULT

    arguments = output.arguments(os.path.abspath(chains[0]), "diagnose")
    # Asking again, as chains grow or with another burn-in, is the usual way to use this command.
    # It must neither fail nor overwrite, so the answer is then only printed.
    earlier = arguments["out"] / RESULT
    unsaved = output.out is None and not output.force and earlier.is_file()
    if unsaved:
        arguments["out"] = None
    result = diagnose(chains, burnin=burnin, every=every, last=last, **arguments)
    output.show(result)
    if unsaved and earlier.read_bytes() != result.to_json().encode():
        print(
            f"Warning: this diagnosis is not saved, because {earlier.parent} holds an earlier "
            "one. Replace that with --force, or choose another output folder with -o.",
            file=sys.stderr,
        )
