"""The analyses that find a tree of their own, with its support and a test of the model's fit."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.planted import plant_tree
from heterotree.data.recoding import named_scheme, recode_alignment
from heterotree.data.summary import invariant_sites
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, root_near_outgroup, unroot
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees
from heterotree.methods.distance.analysis import distance_tree
from heterotree.methods.likelihood import homogeneous, nonhomogeneous
from heterotree.methods.likelihood.analysis import (
    fit_tree,
    make_problem,
    quick_tree,
    search_tree,
)
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.replicates import Job
from heterotree.methods.likelihood.result import Fit
from heterotree.methods.likelihood.scored import Scored
from heterotree.methods.likelihood.support import assess
from heterotree.methods.likelihood.warm import WarmFitter
from heterotree.models.families import default_model, is_automatic
from heterotree.models.mixture import MixtureModel
from heterotree.models.model import Model
from heterotree.runs.executor import available_cpus
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor, Section
from heterotree.statistics import composition
from heterotree.statistics.consensus import count_splits
from heterotree.statistics.node_splits import node_splits
from heterotree.statistics.predictive import compare_all
from heterotree.statistics.resampling import subsample
from heterotree.workflows import check_summary
from heterotree.workflows.audit.outcome import Outcome, support_of
from heterotree.workflows.audit.plan import (
    REPLICATES,
    SELECTION_CELLS,
    SIMULATIONS,
    Analysis,
    Subject,
    model_for,
)
from heterotree.workflows.check import diagnose
from heterotree.workflows.null import Null, draw_replicates
from heterotree.workflows.select import Settings, rank_models
from heterotree.workflows.select_candidates import make_candidates

_LEAST_SITES = 1000  # on which a model is chosen
_GUIDE_TOLERANCE = 0.1  # in lnL
# No pull toward the neighbours' composition. On a tree that puts like with like, +NHS would choose
# one, and its support would then favour the very attraction that is under test.
_SHIFTS = "+NHS{3,0}"
_MOST_PAIRS = 5000
_RATES = re.compile(r"\+(I|G\d*|R\d*)(\{[^}]*\})?(?=\+|$)")


@dataclass(frozen=True, eq=False)
class Work:
    """One analysis at work. `earlier` has the outcomes of the stages before its own."""

    subject: Subject
    analysis: Analysis
    earlier: Mapping[str, Outcome]
    threads: int | None
    monitor: Monitor

    @property
    def baseline(self) -> str:
        if "check" in self.earlier:
            return self.earlier["check"].model
        given = self.subject.model
        return self.usual_model(self.subject.alignment) if is_automatic(given) else given

    @property
    def start(self) -> Tree:
        if "check" in self.earlier:
            return self.earlier["check"].tree
        rng = np.random.default_rng([self.subject.seed, 1])
        tree = quick_tree(self.subject.alignment, rng, self.monitor)
        return replace(tree, lengths=np.full(tree.num_nodes, 0.1))

    def usual_model(self, data: Alignment) -> str:
        return default_model(data.alphabet) + self.subject.ascertainment

    def model_text(self, *, profiles: bool, lineages: bool) -> str:
        """The baseline's matrix and rates with these additions, so that little else differs."""
        matrix = self.baseline.split("+")[0]
        rates = _rates_of(self.baseline) + self.subject.ascertainment
        if self.subject.alignment.alphabet.kind == "dna":
            return f"GTR{_SHIFTS}{rates}"
        shifts = f"{_SHIFTS}+AX3" * lineages
        if profiles:  # each further class of rates would cost as much again for every profile
            return f"{matrix}+{self.subject.mixture}+F{shifts}+G4"
        return f"{matrix}+F{shifts}{rates}"

    def held_outgroup(self, tree: Tree) -> list[str] | None:
        """The outgroup, if it is a clade of `tree`. Forcing it would prejudge the audit."""
        outgroup = self.subject.outgroup
        return list(outgroup) if outgroup and not root_near_outgroup(tree, outgroup)[1] else None

    def test_fit(self, data: Alignment, null: Null) -> Record:
        """The statistics of `check`, against replicates from this fit."""
        sample, seed = self.subject.sample(data), self.subject.seed
        threads = self.threads or available_cpus()
        simulated = draw_replicates(sample, null, SIMULATIONS, seed, threads, self.monitor)[0]
        observed = composition.composition_statistics(*composition.state_counts(sample))
        return compare_all(observed, simulated)

    def supported(
        self, data: Alignment, model: Model, fit: Fit, outgroup: list[str] | None = None
    ) -> Outcome:
        count = REPLICATES["ufboot"]
        job = Job(data, model, fit, self.subject.seed, None, outgroup)
        counts = dict.fromkeys(["ufboot", "alrt"] if outgroup else ["ufboot"], count)
        found = assess(job, counts, self.threads, self.monitor)
        own = found.values["ufboot"]
        if outgroup:  # every replicate was made to have the root's branch
            held = node_splits(fit.tree)[fit.tree.children()[-1][0]]
            own |= {held: found.values["alrt"][held]} if held in own else {}
        support = support_of(found.samples["ufboot"], own)
        tree = Null.of(fit, model).in_substitutions
        return Outcome(model.name, tree, support, False, fit.log_likelihood, fit.values)

    def tested(
        self, data: Alignment, model: Model, fit: Fit, outgroup: list[str] | None = None
    ) -> Outcome:
        outcome = self.supported(data, model, fit, outgroup)
        return replace(outcome, checks=self.test_fit(data, Null.of(fit, model)))

    def search(self, data: Alignment, model: Model, start: Tree, patience: int) -> Fit:
        problem, seeds = make_problem(data, model, self.threads), [(self.subject.seed, 0)]
        fast = not self.subject.thorough
        best = homogeneous.search(problem, model, [start], fast, seeds, self.monitor, patience)[0]
        return homogeneous.finish_search(problem, best, self.monitor)


def _rates_of(model: str) -> str:
    return "".join(term[0] for term in _RATES.finditer(model))


def _best_homogeneous(work: Work) -> tuple[Model, Fit]:
    """A sample of the sites chooses the model, and finds the peak from which all are fitted."""
    subject, data, monitor = work.subject, work.subject.alignment, work.monitor
    most = max(SELECTION_CELLS // data.num_taxa, _LEAST_SITES)
    sample = subsample(data, most, np.random.default_rng([subject.seed, 9]))
    if is_automatic(subject.model):
        settings = Settings(None, subject.seed, work.threads, complete=False)
        candidates = make_candidates([subject.model], data.alphabet)
        found = rank_models(sample, candidates, settings, monitor)
        model, start = model_for(found["model"], data), parse_trees(found["tree"])[0]
    else:
        model, start = model_for(subject.model, data), work.start
    pilot = fit_tree(sample, model, start, threads=work.threads, monitor=monitor, key="sample")
    held = model_for(model.fixed_name(pilot.values), data)
    tree = work.search(data, held, pilot.tree, 3 if subject.thorough else 1).tree
    return model, WarmFitter(data, model, work.threads, monitor).fit(tree, pilot, False, "all")


def check(work: Work) -> Outcome:
    """Find the homogeneous model and the tree that the others start from, and run `check`."""
    subject, data, monitor = work.subject, work.subject.alignment, work.monitor
    model, fit = _best_homogeneous(work)
    threads = work.threads or available_cpus()
    found_by = diagnose(
        data,
        model_for(model.fixed_name(fit.values), data),
        fit.tree,
        replicates=SIMULATIONS,
        seed=subject.seed,
        threads=threads,
        monitor=Section(monitor, "diagnose"),
    )
    record = {
        **found_by.record,
        "model": model.name,
        "tree": format_newick(found_by.null.tree).strip(),
        "data": {"alphabet": data.alphabet.kind, "states": data.alphabet.states},
    }
    lines = check_summary.tables(found_by)
    step = math.ceil(len(found_by.paths) / _MOST_PAIRS)  # they are kept in every checkpoint
    lines["pairs.tsv"] = chain(
        islice(lines["pairs.tsv"], 1), islice(lines["pairs.tsv"], 0, None, step)
    )
    tables = {name: "".join(each) for name, each in lines.items()}
    more = {"record": record, "tables": tables}
    return Outcome(model.name, fit.tree, values=fit.values, checks=record["checks"], more=more)


def baseline(work: Work) -> Outcome:
    data = work.subject.alignment
    model = model_for(work.baseline, data)
    if (checked := work.earlier.get("check")) is None:
        return work.tested(data, model, work.search(data, model, work.start, 1))
    problem = make_problem(data, model, work.threads)
    fitted = Scored(plant_tree(checked.tree)[0], model, checked.values)
    fit = problem.report(fitted, checked.tree, 0)
    return replace(work.supported(data, model, fit), checks=checked.checks)


def recoded(work: Work) -> Outcome:
    whole, analysis = work.subject.alignment, work.analysis
    assert analysis.recode is not None
    scheme = named_scheme(analysis.recode, whole.alphabet, analysis.scheme_seed)
    data = recode_alignment(whole, scheme)
    if work.subject.ascertainment:  # Recoding makes some sites invariant.
        if (invariant := invariant_sites(data)).all():
            raise InputError("recoding leaves no variable site")
        data = data.take_sites(np.flatnonzero(~invariant))
    model = model_for(work.usual_model(data), data)
    fit = work.search(data, model, work.start, max(work.subject.patience, 1))
    return replace(work.tested(data, model, fit), more={"bins": list(scheme.bins)})


def logdet(work: Work) -> Outcome:
    tree, replicates = distance_tree(
        work.subject.alignment,
        "logdet",
        "bionj",
        replicates=REPLICATES["bootstrap"],
        seed=work.subject.seed,
        threads=work.threads,
        monitor=work.monitor,
    )
    return Outcome("LogDet, BIONJ", tree, support_of(count_splits(replicates), {}))


def lineages(work: Work) -> Outcome:
    subject, data, start = work.subject, work.subject.alignment, work.start
    model = named = model_for(work.model_text(profiles=False, lineages=True), data)
    if subject.patience == 0 and (checked := work.earlier.get("check")):
        # On large data the baseline's rates serve, and free ones would be a third of the cost.
        fixed = model_for(checked.model, data).fixed_name(checked.values)
        model = model_for(_RATES.sub("", named.name) + _rates_of(fixed), data)
    outgroup = work.held_outgroup(start)
    problem = make_problem(data, model, work.threads)
    search = nonhomogeneous.Analysis(problem, model, False, work.monitor, "lineages")
    seeds = [(subject.seed, 0)]
    best = search.explore([start], outgroup, not subject.thorough, seeds, subject.patience)[0]
    found = work.tested(data, model, search.fit_from(best, in_full=False), outgroup)
    return replace(found, model=named.name)


def pmsf(work: Work) -> Outcome:
    """Its profiles were fitted to each site, so it is the mixture whose fit is tested."""
    subject, data, start = work.subject, work.subject.alignment, work.start
    mixture = model_for(work.model_text(profiles=True, lineages=False), data)
    assert isinstance(mixture, MixtureModel)
    problem = make_problem(data, mixture, work.threads)
    fitter = Fitter(problem.quick_engine(), work.monitor, "guide")
    best = fitter.fit(plant_tree(canonical(start))[0], mixture, _GUIDE_TOLERANCE)
    guide = problem.report(best, canonical(best.tree.to_tree(problem.names)), 0)
    assert guide.site_profiles is not None
    model, values = mixture.site_model(guide.values, guide.site_profiles), guide.values
    fit = work.search(data, model, guide.tree, subject.patience)
    checks = work.test_fit(data, Null.of(guide, mixture))
    name = mixture.name.replace("+G4", "+PMSF+G4")
    return replace(work.supported(data, model, fit), model=name, values=values, checks=checks)


def in_full(work: Work) -> Outcome:
    """A search under the mixture or the joint model, from the trees of their simpler kin."""
    data, joint = work.subject.alignment, work.analysis.kind == "joint"
    model = model_for(work.model_text(profiles=True, lineages=joint), data)
    kin = [work.earlier[name].tree for name in ("pmsf", "nonhomogeneous") if name in work.earlier]
    distinct = {frozenset(node_splits(tree)): canonical(unroot(tree)) for tree in kin}
    starts = list(distinct.values()) or [work.start]
    outgroup = work.held_outgroup(work.start) if joint else None
    fit = search_tree(
        data,
        model,
        start=starts,
        outgroup=outgroup,
        fast=True,
        seed=work.subject.seed,
        threads=work.threads,
        monitor=work.monitor,
    )
    return work.tested(data, model, fit, outgroup)
