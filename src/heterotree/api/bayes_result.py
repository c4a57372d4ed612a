"""What `bayes` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from heterotree.api import outcome
from heterotree.api.bayes_output import CREDIBLE_LEVEL
from heterotree.api.bayes_sample import BayesSample, draw_sample
from heterotree.api.chain_tables import figure_lines, stationarity_lines
from heterotree.api.inputs import Names, load_names
from heterotree.api.result import Result
from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.methods.bayes.samples import History
from heterotree.methods.bayes.storage import Posterior
from heterotree.statistics.tree_samples import Split, Topology


@dataclass(frozen=True, eq=False)
class BayesResult(Result):
    """The summaries of the chains. Unless `converged`, all of them are provisional."""

    posterior: Posterior = field(repr=False)
    # The trees of a finished run are read from its folder only if they are asked for.
    _load_history: Callable[[], History] = field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether the level of `until` was reached; with `cycles`, whether "acceptable" was."""
        return bool(self.record["converged"])

    @property
    def provisional(self) -> bool:
        return not self.converged

    @property
    def level(self) -> str:
        """One of "good", "acceptable" and "not converged"."""
        return str(self.record["level"])

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the chains have not converged, if they have not."""
        return tuple(self.record["reasons"])

    @property
    def model(self) -> str:
        return str(self.record["model"])

    @property
    def cycles(self) -> int:
        return int(self.record["cycles"])

    @property
    def burnin(self) -> int:
        """How many samples were dropped from each chain. The first is the start."""
        return int(self.record["burnin"])

    @cached_property
    def tree(self) -> Tree:
        """The majority-rule consensus, with posterior probabilities as labels and mean lengths.

        Under B-bin it is extended with those rarer splits that fit.
        """
        return outcome.recorded_tree(self.record)

    @property
    def newick(self) -> str:
        return str(self.record["tree"])

    @property
    def maxdiff(self) -> float | None:
        """None under a fixed topology, or with too few samples."""
        return None if self.record["maxdiff"] is None else float(self.record["maxdiff"])

    @property
    def means(self) -> dict[str, float]:
        return dict(self.record["means"])

    @property
    def ess(self) -> dict[str, float | None]:
        """Each trace column's effective size, averaged over the chains."""
        return dict(self.record["ess"])

    @cached_property
    def traces(self) -> dict[str, Floats]:
        """Each trace column by chain and cycle, with the start and the burn-in."""
        values = np.array(self._history.traces())
        return dict(zip(self._history.columns, values.transpose(2, 0, 1), strict=True))

    @cached_property
    def splits(self) -> list[Split]:
        """The splits that reach 1% in some chain, commonest first."""
        return self._history.trees.split_table(self.burnin)

    def split(self, taxa: Names) -> Split:
        """The split between `taxa` and the rest. Its `frequency` is its posterior probability."""
        names = self.posterior.alignment.names
        side = set(load_names(taxa, names, "the split", "the run"))
        if len(side) == len(names):
            raise InputError("The split names every taxon of the run. Give only one of its sides.")
        return self._history.trees.split(self.burnin, side)

    def sample(self, seed: int | None = None) -> BayesSample:
        """One of the stored samples after the burn-in, at random, which can `simulate` data."""
        return draw_sample(self.posterior, self.burnin, seed)

    @cached_property
    def credible_set(self) -> list[Topology]:
        """The fewest topologies that hold 95% of the samples, commonest first."""
        return self._history.trees.credible_set(self.burnin, CREDIBLE_LEVEL)

    @cached_property
    def site_profiles(self) -> Floats | None:
        """Each site's posterior mean profile, by site and state. None unless a mixture."""
        posterior = self.posterior
        return posterior.site_profiles(self.burnin) if posterior.model.is_mixture else None

    @cached_property
    def _history(self) -> History:
        return self._load_history()

    def findings(self) -> list[str]:
        record = self.record
        chains = "1 chain" if record["chains"] == 1 else f"{record['chains']} chains"
        lines = [
            f"Model      {self.model}{self._describe_words()}",
            f"Samples    {chains} of {self.cycles:,} cycles, with a burn-in of {self.burnin:,}",
            f"Tree       {self._describe_tree()}",
        ]
        if self.maxdiff is not None:
            lines.append(f"maxdiff    {self.maxdiff:.3g} (meandiff {record['meandiff']:.3g})")
        lines.append(f"Seed       {self.seed}")
        if self.means:
            lines += ["", *figure_lines(record)]
        return [*lines, *stationarity_lines(record), "", *record["verdict"]]

    def _describe_words(self) -> str:
        data = self.record["data"]
        words = f" on {data['sites']:,} words of length {data['k']}" if data.get("k") else ""
        return words + (
            ", with no correction for unseen words" if data.get("coding") == "all" else ""
        )

    def _describe_tree(self) -> str:
        text = "fixed topology"
        if credible := self.record["credible_set"]:
            resolved = self.tree.num_nodes - self.tree.num_tips - 1 - self.tree.rooted
            size = "1 topology" if credible["size"] == 1 else f"{credible['size']:,} topologies"
            text = (
                f"{'extended ' * (self.record.get('consensus') == 'extended')}"
                f"consensus with {resolved:,} of {self.tree.num_tips - 3:,} inner branches; "
                f"{size} in the {credible['level']:.0%} credible set"
            )
        return text if self.converged else f"PROVISIONAL {text}"
