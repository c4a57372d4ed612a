"""Frequencies for each site: from a file, from a `bayes` run, or from a mixture (+PMSF)."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from heterotree.api.inputs import burnin_count
from heterotree.api.run import Run
from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.profiles import format_for_iqtree, read_site_profiles
from heterotree.methods.bayes.storage import Posterior, load_posterior
from heterotree.models.additions import sort_additions
from heterotree.models.families import AUTOMATIC, default_model
from heterotree.models.grammar import parse_terms
from heterotree.models.mixture import MixtureModel, SiteModel, hold_exchange
from heterotree.models.model import Model, make_model
from heterotree.runs.folder import Folder
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

FILE = "site_profiles.sitefreq"
_REPLACED = "profiles", "frequencies", "site profiles"
_GUIDE_RUN = 10**6  # keeps the guide's checkpoints and random numbers apart from the search's


@dataclass(frozen=True)
class GivenProfiles:
    """The file of profiles, or the folder of a run, that `--site-profiles` names."""

    path: Path

    @cached_property
    def _posterior(self) -> Posterior:
        return load_posterior(self.path)

    @property
    def inputs(self) -> dict[str, Input]:
        if self.path.is_dir():
            return {"site_profiles": Input(self._posterior.digest, self.path)}
        return {"site_profiles": Input.of_file(self.path)} if self.path.is_file() else {}

    def model(self, text: str, alignment: Alignment) -> Model:
        """The model `text` with the profiles of a file, or of a run, which also settles `auto`."""
        path, alphabet, exchange = self.path, alignment.alphabet, None
        automatic = text.strip().upper() in AUTOMATIC
        cautions = []
        if path.is_dir():
            profiles, exchange, converged = _of_run(path, self._posterior, alignment)
            if not converged:
                cautions.append(
                    f"The chains of {path} have not converged, so its profiles are provisional."
                )
        else:
            profiles = read_site_profiles(path, alphabet.states)
        if len(profiles) != alignment.num_sites:
            raise InputError(
                f"{path} has profiles for {len(profiles):,} sites, but {alignment.num_sites:,} are "
                "analysed. Give one for each site that is left after filtering."
            )
        if automatic:
            text = default_model(alphabet) if exchange is None else "GTR+G4"
        text = re.sub(r"(?i)\+\s*SSF\b", "", text)
        model = make_model(text, alphabet, alignment.code_counts().astype(float), alignment)
        if model.lineages is not None or model.ascertainment:
            raise InputError(f"--site-profiles cannot be combined with {model.name}; try LG+G4.")
        if isinstance(model, MixtureModel):  # IQ-TREE's users repeat the mixture that made the file
            model = model.plain
        additions = sort_additions(parse_terms(text)[1:])
        if not automatic and (
            unused := [additions[role].text for role in _REPLACED if role in additions]
        ):
            cautions.append(f"--site-profiles takes the place of +{'+'.join(unused)} in the model.")
        return SiteModel(hold_exchange(model, exchange), profiles, None, cautions)


def _of_run(
    folder: Path, posterior: Posterior, alignment: Alignment
) -> tuple[Floats, Floats, bool]:
    """A run's mean profiles and relative exchangeabilities, and whether it has converged."""
    record = Folder(folder).result({"files": []})
    if not posterior.model.is_mixture:
        raise InputError(f"{folder} is a run of {posterior.model.name}, which has one profile.")
    theirs = posterior.alignment
    shared = sorted(set(theirs.names) & set(alignment.names))
    rows = [data.codes[[data.names.index(name) for name in shared]] for data in (theirs, alignment)]
    if not (
        shared
        and theirs.alphabet.states == alignment.alphabet.states
        and np.array_equal(rows[0], rows[1])
    ):
        raise InputError(
            f"{folder} is a run on other taxa, sites or states. "
            "Give the same alignment, --recode and --keep-sites as for that run, "
            f"or, if the taxa were renamed, its {FILE}."
        )
    burnin = record["burnin"] if record else burnin_count(None, posterior.cycles + 1)
    states = [state for chain in posterior.states(burnin) for state in chain]
    if not states:
        raise InputError(f"{folder} has no samples after its burn-in. Run it for more cycles.")
    pairs = np.array([state.exchange[posterior.model.ties] for state in states])
    mean = (pairs / pairs.sum(1, keepdims=True)).mean(0)
    return posterior.site_profiles(burnin), mean, bool(record and record["converged"])


def resolve(
    model: Model,
    alignment: Alignment,
    tree: Tree | None,
    seed: int,
    threads: int | None,
    monitor: Monitor,
) -> Model:
    """Under +PMSF, fit the mixture on `tree` or a quick one, and take each site's mean profile."""
    if isinstance(model, MixtureModel) and model.pmsf:
        from heterotree.methods.likelihood.analysis import guide_fit  # loads Numba

        monitor.note("Fitting the mixture on a guide tree, for each site's posterior mean profile.")
        found = guide_fit(alignment, model, tree, (seed, _GUIDE_RUN), threads, monitor)
        model = model.site_model(*found)
    if isinstance(model, SiteModel):
        for caution in model.cautions:
            monitor.warn(caution)
        monitor.warn(
            "Site profiles are fitted to the data but not counted as parameters, so do not compare "
            "this likelihood, AIC or BIC with those of other models."
        )
    return model


def write(run: Run, profiles: Floats | None) -> None:
    assert profiles is not None
    run.write(FILE, format_for_iqtree(profiles))
