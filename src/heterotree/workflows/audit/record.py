"""The keys of an audit's result.json."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from heterotree.data.splits import is_inner
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, root_on_branch, unroot
from heterotree.formats.newick import format_newick
from heterotree.runs.folder import Record
from heterotree.statistics.branch_support import percent
from heterotree.statistics.node_splits import node_splits
from heterotree.workflows.audit import rule, wording
from heterotree.workflows.audit.labels import Naming
from heterotree.workflows.audit.outcome import Outcome, Results
from heterotree.workflows.audit.plan import REPLICATES, Analysis, Subject
from heterotree.workflows.audit.verdicts import ORDER, Evidence, series_steps

Groups = Mapping[str, Collection[str]]


def make_record(
    subject: Subject,
    analyses: Sequence[Analysis],
    results: Results,
    groups: Groups,
    hypotheses: Groups,
) -> Record:
    """At least one of the `analyses` is done. `hypotheses` are inner splits."""
    naming = Naming(subject.alignment.names, subject.outgroup, groups, hypotheses)
    asked = {name: naming.split(taxa) for name, taxa in hypotheses.items()}
    evidence = Evidence(subject, analyses, results, naming, set(asked.values()))
    standings = evidence.standings
    clades = [evidence.entry(split) for split in evidence.found]
    clades.sort(key=lambda c: (ORDER.index(c["verdict"]), -_backing(c), len(c["taxa"]), c["taxa"]))
    source = _summary_source(standings, results)
    labels = {s: _summary_label(evidence, s) for s in evidence.found}
    check = results.done.get("check")
    record: Record = {
        "counts": {verdict: sum(c["verdict"] == verdict for c in clades) for verdict in ORDER},
        "tree": _newick(results.done[source].tree, labels, subject),
        "rooted": subject.outgroup is not None,
        "tree_from": source,
        "analyses": [
            _analysis(subject, analysis, standing, standing in rule.counted(standings), results)
            for analysis, standing in zip(analyses, standings, strict=True)
        ],
        "clades": clades,
        "hypotheses": [
            {"name": name, **evidence.entry(split, naming.mask(hypotheses[name]))}
            for name, split in asked.items()
        ],
        "groups": {name: sorted(taxa) for name, taxa in groups.items()},
        "check": check and check.more["record"],
        "recoding": _recodings(analyses, standings, check),
        "series": _series(analyses, standings),
    }
    for clade in record["clades"] + record["hypotheses"]:
        clade["reason"] = wording.reason(clade, record)
    return {"conclusions": wording.conclusions(record), **record}


def _backing(clade: Record) -> float:
    """The homogeneous model's clades come first, as the ones that a user would have believed."""
    return float(clade["support"]["homogeneous"] or 0.0)


def _summary_source(standings: Sequence[rule.Standing], results: Results) -> str:
    """The first model of all the states that fits, or else the one that misses by least."""

    def rank(each: rule.Standing) -> tuple[bool, float]:
        misfit = np.inf if each.misfit is None else each.misfit
        return not (each.ran and each.role in rule.ALL_STATES), max(misfit, rule.FAILS)

    return min((each for each in standings if each.name in results.done), key=rank).name


def _summary_label(evidence: Evidence, split: int) -> str:
    votes = evidence.votes(split)
    models = [s.name for s in evidence.standings if s.ran and s.role in rule.ALL_STATES]
    lowest = min((votes[name].support for name in models if name in votes), default=0.0)
    return f"{evidence.verdict(split)}/{lowest:g}"


def _newick(tree: Tree, labels: Mapping[int, str], subject: Subject) -> str:
    tree = canonical(unroot(replace(tree, compositions=None)))
    if subject.outgroup:
        tree = root_on_branch(tree, subject.outgroup)[0]
    texts = [labels.get(s, "") * is_inner(s, tree.num_tips) for s in node_splits(tree)]
    return format_newick(replace(tree, labels=tuple(texts))).strip()


def _analysis(
    subject: Subject, analysis: Analysis, standing: rule.Standing, counted: bool, results: Results
) -> Record:
    name, outcome = analysis.name, results.done.get(analysis.name)
    record: Record = {
        "name": name,
        "title": analysis.title,
        "role": analysis.role,
        "status": "done" if outcome else "skipped" if name in results.skipped else "failed",
        "message": results.skipped.get(name) or results.failed.get(name),
        "recode": analysis.recode,
        "method": analysis.method,
        "replicates": REPLICATES.get(analysis.method),
        "counted": counted,
        "fits_taxa": None if standing.taxa_z is None else standing.taxa_z < rule.FAILS,
        "fits_sites": None if standing.sites_z is None else standing.sites_z < rule.FAILS,
        "rooted": subject.outgroup is not None,
        **dict.fromkeys(("model", "tree", "log_likelihood", "checks")),
    }
    if outcome is None:
        return record
    own = outcome.support if outcome.partial else dict.fromkeys(node_splits(outcome.tree), 0.0)
    labels = {split: f"{percent(outcome.support.get(split, 0.0)):g}" for split in own}
    return record | {
        "message": outcome.caveat,
        "model": outcome.model,
        "tree": _newick(outcome.tree, labels, subject),
        "log_likelihood": outcome.log_likelihood,
        "checks": outcome.checks,
        "notes": results.notes[name],
        **outcome.more,
    }


def _recodings(
    analyses: Sequence[Analysis], standings: Sequence[rule.Standing], check: Outcome | None
) -> list[Record]:
    """What each recoding costs, and how far it lowers the z-scores."""
    before, lost = standings[0], check.more["record"]["recodings"] if check else {}
    return [
        {
            "scheme": analysis.recode,
            "title": analysis.title,
            "lost": lost.get(analysis.recode, {}).get("lost"),
            "chi2_z": [before.taxa_z, after.taxa_z],
            "div_z": [before.sites_z, after.sites_z],
        }
        for analysis, after in zip(analyses, standings, strict=True)
        if analysis.role == "recoded" and after.ran
    ]


def _series(
    analyses: Sequence[Analysis], standings: Sequence[rule.Standing]
) -> list[Record] | None:
    rows = []
    for step, names in series_steps(analyses).items():
        tested = [each for each in standings if each.name in names and each.misfit is not None]
        means = np.mean([[s.taxa_z or 0, s.sites_z or 0] for s in tested], 0) if tested else None
        chi2, div = (None, None) if means is None else means.tolist()
        rows.append({"step": step, "schemes": len(tested), "chi2_z": chi2, "div_z": div})
    return rows or None
