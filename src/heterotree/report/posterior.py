"""The reports of `bayes`, `diagnose` and `predict`."""

from pathlib import Path

import numpy as np

from heterotree.formats.chains import read_trace
from heterotree.report.colors import BLUE, RED
from heterotree.report.composition import (
    checks_table,
    composition_section,
    statistic_titles,
    taxa_table,
)
from heterotree.report.markup import Content
from heterotree.report.page import Page, Section, figure, gallery, note, table
from heterotree.report.plots import agreement_plot, dot_plot, histogram, trace_plot
from heterotree.report.subject import Subject
from heterotree.report.trees import SUBSTITUTIONS, tree_section
from heterotree.runs.folder import Record
from heterotree.statistics.predictive import ACCEPTABLE
from heterotree.workflows.text import show

_MOST_TRACES = 12
_MOST_CHAINS = 8
_ITEM = "  - "


def chains_page(subject: Subject) -> Page:
    record = subject.record
    lines = _verdict(record["verdict"])
    facts = [*subject.facts(), ("Model", record["model"])] if "model" in record else []
    facts += [("Chains", str(record["chains"])), ("Burn-in", f"{record['burnin']:,}")]
    facts.append(("Samples after it", f"{record['samples']:,}"))
    if record.get("maxdiff") is not None:
        facts.append(("maxdiff", f"{record['maxdiff']:.3f}"))
    title = "Consensus" if record["converged"] else "Provisional consensus"
    unit = f"changes per {subject.column}" if "k" in subject.data else SUBSTITUTIONS
    unit *= record["command"] == "bayes"  # The files of a chain do not say what its lengths count.
    sections = [
        tree_section(subject, "posterior probabilities", "1", title=title, unit=unit)
        if record.get("tree")
        else None,
        Section("Convergence", gallery(_figures(record), _agreement(subject))),
        _traces(subject),
        composition_section(subject),
    ]
    title = "Bayesian inference" if record["command"] == "bayes" else "Convergence of chains"
    return Page(title, lines, facts, sections, doubtful=not record["converged"])


def _verdict(printed: list[str]) -> list[str]:
    """The level as a headline, and its list of reasons as one sentence."""
    headline, *rest = printed
    if reasons := [line.removeprefix(_ITEM) for line in rest if line.startswith(_ITEM)]:
        headline, _, opening = headline.partition(". ")
        return [f"{headline}.", f"{opening} {'; '.join(reasons)}.", *rest[len(reasons) :]]
    return printed


def _figures(record: Record) -> Content:
    styles = {"means": ".6g", "sds": ".3g", "ess": ",.0f", "rel_diff": ".3f", "rhat": ".3f"}
    rows = [
        [name, *(show(record[key][name], style) for key, style in styles.items())]
        for name in record["means"]
    ]
    return table(["Column", "Mean", "SD", "ESS", "rel_diff", "R-hat"], rows) if rows else None


def _agreement(subject: Subject) -> Content:
    columns = subject.columns("splits.tsv") if subject.record["chains"] > 1 else {}
    chains = np.array([cells for name, cells in columns.items() if name.startswith("chain")], float)
    if not chains.size:
        return None
    if len(chains) == 2:
        plot = agreement_plot(chains[0], chains[1], ("Frequency in chain 1", "In chain 2"))
    else:
        plot = agreement_plot(chains.min(0), chains.max(0), ("Lowest frequency", "Highest"))
    return figure(plot, "splits", "Each point is a split. Where chains agree, it is on the line.")


def _traces(subject: Subject) -> Section | None:
    record = subject.record
    own = [subject.file(name) for name in record["files"] if name.endswith(".trace")]
    given = [file["path"] for role, file in record["inputs"].items() if role.startswith("trace")]
    paths = [path for path in own or given if path and Path(path).is_file()]
    traces = [read_trace(path) for path in paths[:_MOST_CHAINS]]
    names = [name for name in record["means"] if record["sds"][name]][:_MOST_TRACES]
    if not (traces and names):
        return None
    last, figures = subject.options.get("last"), []
    for name in names:
        chains = [trace.values[:last, trace.columns.index(name)] for trace in traces]
        figures.append(figure(trace_plot(name, chains, record["burnin"]), f"trace-{name}"))
    some = f" These are the first {len(traces)} chains." * (len(paths) > len(traces))
    return Section("Traces", [note(f"The burn-in is shaded.{some}"), gallery(figures)])


def predict_page(subject: Subject) -> Page:
    record = subject.record
    lines = [*filter(None, [record.get("preference")]), *record["conclusions"]]
    facts = [*subject.facts(), ("Model", record["model"])]
    facts.append(("Replicates", f"{record['replicates']:,}"))
    sections = [
        _scores(record),
        Section("Predictive checks", [checks_table(record["checks"]), _replicates(subject)]),
        Section("Taxa", gallery(_worst_taxa(record["taxa"]), taxa_table(record["taxa"]))),
    ]
    if not record["comparison"]:
        sections.append(sections.pop(0))
    doubtful = any(abs(check["z"] or 0) >= ACCEPTABLE for check in record["checks"].values())
    return Page("Posterior predictive checks", lines, facts, sections, doubtful)


def _replicates(subject: Subject) -> Content:
    record, columns = subject.record, subject.columns("replicates.tsv")
    if not columns:
        return None
    ours = np.array([run.strip("'") == record["run"].strip("'") for run in columns["run"]])
    titles, figures = statistic_titles(), []
    for name, check in record["checks"].items():
        values = np.array([cell.replace("NA", "nan") for cell in columns[name]], float)[ours]
        if len(values := values[np.isfinite(values)]):
            title = f"{name}, z = {show(check['z'], 'z.1f')}"
            plot = histogram(values, titles.get(name, name), title, check["observed"])
            figures.append(figure(plot, f"predictive-{name}"))
    caption = f"Bars count the alignments simulated under {record['model']}. The line is the data."
    return [note(caption), gallery(figures, columns=3)]


def _worst_taxa(taxa: list[Record]) -> Content:
    scored = [taxon for taxon in taxa if taxon["z"] is not None]
    if not scored:
        return None
    names, scores = ([taxon[key] for taxon in scored[:25]] for key in ("name", "z"))
    colors = [RED if z > 2 else BLUE for z in scores]
    plot = dot_plot(names, scores, colors, "z-score of composition", guides=[0, 2], taxa=True)
    some = f"The {len(names)} highest. " * (len(names) < len(scored))
    return figure(plot, "taxa", f"{some}Above 2, a taxon departs more than the model expects.")


def _scores(record: Record) -> Section | None:
    names = ("loo", "waic")
    runs = sorted(
        (run for run in record.get("runs", [record]) if run["scores"]),
        key=lambda run: -run["scores"]["loo"]["score"],
    )
    rows = [
        [run["run"], run["model"]]
        + [show(run["scores"][name][key], ".4f") for name in names for key in ("score", "se")]
        + [show(run["checks"][name]["z"], "z.1f") for name in ("div", "max")]
        for run in runs
    ]
    header = ["Run", "Model", "LOO-CV", "SE", "wAIC", "SE", "z of div", "z of max"]
    caption = note("Scores are per site, and higher is better.")
    return Section("Scores", [table(header, rows, best=len(rows) > 1), caption]) if rows else None
