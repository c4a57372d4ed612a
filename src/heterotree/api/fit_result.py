"""What `fit` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from heterotree.api import clock, lineages, outcome, support, topology_tests
from heterotree.api.ancestors import Ancestors
from heterotree.api.outcome import LikelihoodResult
from heterotree.api.partitions import recorded_model
from heterotree.api.source import Source
from heterotree.api.topology_tests import TreeTest
from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.formats.profiles import read_site_profiles
from heterotree.models.mixture import SiteModel
from heterotree.models.model import Model, make_model
from heterotree.runs.folder import Record

_OF_THE_BEST = ("rootings", "clock", "support")


@dataclass(frozen=True, eq=False)
class FitResult(LikelihoodResult):
    """The best of the trees compared, with all of them under `trees`.

    `site_rates` are posterior means on the best tree.
    `ancestors` and `support` are None unless they were asked for.
    """

    _read_sites: Callable[[], Floats] = field(repr=False)
    site_rates: Floats = field(repr=False)
    ancestors: Ancestors | None = field(repr=False)
    support: "support.Support | None" = field(repr=False)

    @cached_property
    def site_log_likelihoods(self) -> Floats:
        """Indexed by tree, in the order of `trees`, and then by site."""
        return self._read_sites()

    @property
    def trees(self) -> tuple[LikelihoodResult, ...]:
        """The fit of each tree, in the order given."""
        common = {key: value for key, value in self.record.items() if key not in _OF_THE_BEST}
        return tuple(LikelihoodResult(common | each, self.folder) for each in self.record["trees"])

    @property
    def tests(self) -> tuple[TreeTest, ...]:
        """The topology tests of each of `trees`, if there are several."""
        return tuple(TreeTest(**each["tests"]) for each in self.record["trees"] if "tests" in each)

    def findings(self) -> list[str]:
        record = self.record
        lines = [*super().findings(), *support.findings(record), *clock.findings(record)]
        if "topology_tests" not in record:
            return lines
        return [*topology_tests.findings(record), "", f"Best is tree {record['best']}:", *lines]


def recorded_ancestors(
    record: Record,
    kept: Alignment,
    source: Source,
    profiles: Floats | Path | None,
    threads: int | None,
) -> Ancestors:
    """From the record and any site `profiles`, so that a finished run gives the same states."""
    model: Model
    if "partitions" in record:
        model = recorded_model(record, kept, source)
    else:
        text, counts = record["fixed_model"], kept.code_counts_by_taxon().astype(float)
        model = make_model(text.replace("+SSF", ""), kept.alphabet, counts, kept)
        if "+SSF" in text and profiles is not None:
            if isinstance(profiles, Path):
                profiles = read_site_profiles(profiles, kept.alphabet.states)
            model = SiteModel(model, profiles)
    tree = lineages.model_tree(record) or outcome.recorded_tree(record)
    return Ancestors(kept, model, tree, threads)
