"""The end of every report: a paragraph for a paper, its references, the command and the files."""

import re
from collections.abc import Callable
from urllib.parse import quote

from heterotree.data.names import listing
from heterotree.models.families import is_automatic
from heterotree.report import utility_methods
from heterotree.report.citations import Citations, Sentences
from heterotree.report.command import repeat_command
from heterotree.report.markup import tag
from heterotree.report.page import Section, count, note
from heterotree.report.subject import Subject
from heterotree.runs.folder import LOG, RESULT, Record
from heterotree.statistics.information import TITLES
from heterotree.statistics.support_kinds import KINDS

BUILDERS = {"nj": "neighbour joining", "bionj": "BIONJ", "upgma": "UPGMA"}
_FILES_LISTED = 40


def methods_section(subject: Subject) -> Section:
    record, cite = subject.record, Citations()
    command, missing = repeat_command(record)
    seed = f", with seed {record['seed']}" * (" --seed " in command)
    sentences = [
        *_data(subject, cite),
        *_STEPS.get(record["command"], lambda *_: iter(()))(record, cite),
        *_support(record, cite),
        f"The program was heterotree {record['version']}{seed}.",
    ]
    absent = f"{' and '.join(missing)}: give the path of a file with what was passed without one."
    files = [*record["files"][:_FILES_LISTED], RESULT, LOG]
    content = [
        tag("p", " ".join(sentences), id="methods"),
        tag("ul", (tag("li", line) for line in cite.references), class_="references"),
        tag("h3", "To repeat this run"),
        tag("pre", command, id="command"),
        note(absent) if missing else None,
        tag("h3", "Files beside this report"),
        tag("p", ([tag("a", name, href=quote(name)), " "] for name in files), class_="files"),
    ]
    return Section("Methods", content)


def _data(subject: Subject, cite: Citations) -> Sentences:
    """What was done to the sequences, in its order, and what that left."""
    data, options, command = subject.data, subject.options, subject.record["command"]
    if command == "align":
        yield from utility_methods.align(subject.record, cite)
    elif options.get("align"):
        yield f"The sequences were aligned with Kalign{cite('kalign')}."
    if code := data.get("translation"):
        yield f"Codons were translated by genetic code {code['code']} ({code['name']})."
    if scheme := data.get("recoding", {}).get("scheme") or options.get("recode"):
        recoding = data.get("recoding", {})  # A batch has none, since bins may differ by gene.
        at = ", ".join(map(str, recoding.get("codon_positions") or ()))
        bins = f" into {', '.join(recoding['bins'])}" if recoding else ""
        states = f"States at codon positions {at}" if at else "States"
        yield f"{states} were recoded by the scheme {scheme}{cite.recoding(scheme)}{bins}."
    if sites := options.get("keep_sites"):
        yield f"Only these sites were kept: {sites}."
    if "taxa" in data and command != "simulate":
        kind = {"dna": " DNA", "protein": " protein"}.get(data.get("alphabet", ""), "")
        sites = f" and {count(data['sites'], subject.column)}" if "sites" in data else ""
        yield f"The{kind} data had {count(data['taxa'], 'taxon', 'taxa')}{sites}."


def _model_parts(model: str) -> Sentences:
    """Words for the terms of a model string that no cited paper explains."""
    if profiles := re.search(r"\+PM(\d+)(\{)?", model):
        origin = "" if profiles[2] else ", estimated from the data"
        yield f"Sites followed a mixture of {profiles[1]} frequency profiles{origin}."
    if "+NHS" in model:
        yield (
            "Under +NHS each branch of the rooted tree had its own equilibrium composition, and a "
            "penalty on the likelihood shrank the differences among those."
        )


def _choice(selection: Record, cite: Citations) -> Sentences:
    if selection.get("models"):
        key = selection["criterion"]
        yield (
            f"The model was chosen among {count(len(selection['models']), 'candidate')}"
            f" by {TITLES[key]}{cite(key)}."
        )


def _searching(record: Record) -> str:
    options = record["options"]
    search = "a fast search" if options.get("fast") else "a heuristic search"
    if (runs := options.get("runs", 1)) > 1:
        search = f"the best of {runs} {search[2:]}es"
    held = ", keeping the splits of a constraint tree" * ("constraint" in record["inputs"])
    return f"as the result of {search}{held}"


def _genes(record: Record, cite: Citations) -> Sentences:
    genes = [gene for gene in record["genes"] if not gene["error"]]
    models = sorted({gene["model"] for gene in genes})
    if is_automatic(record["options"]["model"]):
        yield f"Each gene's model was chosen by BIC{cite('bic')}."
    model = models[0] if len(models) == 1 else "the model listed with the gene"
    yield (
        f"A tree was inferred for each gene by maximum likelihood{cite('likelihood')} under "
        f"{model}{cite.models(*models)}, {_searching(record)}."
    )
    yield from dict.fromkeys(line for model in models for line in _model_parts(model))
    yield from _support(next((gene for gene in genes if gene.get("support")), {}), cite)


def _rivals(record: Record) -> str:
    """What `fit` compared."""
    options, number = record["options"], len(record["trees"])
    if clade := options.get("regraft"):
        return f"{count(number, 'tree')}, made by moving {listing(clade)} to every branch,"
    if contents := options.get("root_gc_values"):
        trees = count(number // len(contents), "given tree")
        return f"{trees}, with each of {len(contents)} G+C contents at the root,"
    return count(number, "given tree")


def _likelihood(record: Record, cite: Citations) -> Sentences:
    if "genes" in record:
        yield from _genes(record, cite)
        return
    options, parts = record["options"], record.get("partitions")
    yield from _choice(record.get("selection", {}), cite)
    if parts:
        cited = cite.models(*(part["model"] for part in parts))
        model = f"a model and a rate for each of {count(len(parts), 'part')}{cited}"
    else:
        model = f"{record['model']}{cite.models(record['model'])}"
    method = f"by maximum likelihood{cite('likelihood')} under {model}"
    if record["command"] == "infer":
        yield f"The tree was inferred {method}, {_searching(record)}."
    else:
        what = "Parameters" if options["keep_lengths"] else "Branch lengths and parameters"
        yield f"{what} were estimated on {_rivals(record)} {method}."
    yield from _model_parts(record["model"])
    if "site_profiles" in record["inputs"]:
        yield f"Each site had its own given frequencies{cite('+PMSF')}."
    if tests := record.get("topology_tests"):
        yield (
            f"Trees were compared by the AU{cite('au')}, KH{cite('kh')} and SH{cite('sh')} tests, "
            f"with {tests['replicates']:,} RELL replicates{cite('rell')}."
        )
    if "clock" in record:
        yield "A strict clock was tested against free branch lengths by the likelihood ratio."
    if options.get("ancestral"):
        yield "Marginal ancestral states were reconstructed on the best tree."


def _support(record: Record, cite: Citations) -> Sentences:
    if support := record.get("support"):
        each = [
            f"{KINDS[method].title}{cite(method)} with "
            + count(support["replicates"][method], "quartet" if method == "scf" else "replicate")
            for method in support["methods"]
        ]
        yield f"Branch support was measured by {', and by '.join(each)}."


def _select(record: Record, cite: Citations) -> Sentences:
    yield from _choice(record, cite)
    best = record["models"][0]["model"]
    models = [part["model"] for part in record.get("parts", ())] or [best]
    yield f"The best was {best}{cite.models(*models)}."
    yield from _model_parts(best)


def _check(record: Record, cite: Citations) -> Sentences:
    sites = record["simulated_sites"]
    sample = f", at {sites:,} of the sites," * (sites < record["data"]["sites"])
    yield (
        f"Composition was compared{sample} with that of {record['replicates']:,} alignments "
        f"simulated on a fitted tree{cite('foster')} under {record['model']}"
        f"{cite.models(record['model'])}."
    )
    yield from _model_parts(record["model"])
    pairs = "Pairs" if record["symmetry"]["all_pairs"] else "Randomly chosen pairs"
    yield f"{pairs} of taxa were tested for symmetry{cite('symmetry')}."
    if record["saturation"] is not None:
        yield (
            "Saturation was measured by the slope of uncorrected on patristic "
            f"distances{cite('saturation')}."
        )


def _chains(record: Record, cite: Citations) -> Sentences:
    options, chains = record["options"], count(record["chains"], "Markov chain")
    if record.get("model") == "B-bin":
        k, coding = record["data"]["k"], record["data"]["coding"]
        if k:
            yield f"The characters were the presence of words of length {k}."
        unseen = ", with a correction for characters that no taxon has" * (coding != "all")
        yield f"Frequencies of presence varied in five Beta categories{unseen}."
    if record["command"] == "bayes":
        fixed = ", on a fixed topology," * options["fixed_topology"]
        yield (
            f"The posterior under {record['model']}{cite.models(record['model'])} was "
            f"sampled{fixed} by {chains} of {record['cycles']:,} cycles."
        )
    used = (part for c in record.get("chain_files", ()) for part in (c["trace"], c["treelist"]))
    burnins = sorted({part["burnin"] for part in used if part} or {record["burnin"]})
    burnin = " to ".join(f"{each:,}" for each in dict.fromkeys((burnins[0], burnins[-1])))
    every = f", and of the rest one in {options.get('every')} was used"
    yield f"The burn-in was {burnin} samples{every * (options.get('every', 1) > 1)}."
    between = "its halves" if record["chains"] == 1 else "them"
    yield (
        f"The convergence of {chains} was judged by the differences between {between}"
        f"{cite('maxdiff')} and by effective sample sizes{cite('ess')}; the verdict was: "
        f"{record['level']}."
    )
    if record.get("tree") and not options.get("fixed_topology"):
        rule = "extended " * (record.get("consensus") == "extended")
        lengths = ", with mean branch lengths" * (":" in record["tree"].rpartition("'")[2])
        yield f"The tree is the {rule}majority-rule consensus{lengths}."


def _predict(record: Record, cite: Citations) -> Sentences:
    yield (
        f"The fit of {record['model']}{cite.models(record['model'])} was tested with "
        f"{record['replicates']:,} posterior predictive replicates{cite('predictive')}."
    )
    if record["scores"]:
        yield f"Models were scored by leave-one-out cross-validation and wAIC{cite('loo')}."


def _audit(record: Record, cite: Citations) -> Sentences:
    if is_automatic(record["options"]["model"]):
        yield f"The homogeneous model was chosen by BIC{cite('bic')}."
    if record["check"]:
        yield from _check(record["check"], cite)
    done = [analysis for analysis in record["analyses"] if analysis["status"] == "done"]
    each = []
    for analysis in (analysis for analysis in done if analysis["role"] != "series"):
        model, scheme = analysis["model"], analysis.get("recode")
        cited = cite("logdet", "bionj") if analysis["role"] == "distance" else cite.models(model)
        recoded = f" after recoding as {scheme}{cite.recoding(scheme)}" if scheme else ""
        each.append(f"{model}{cited}{recoded}")
    yield f"Clades were compared across these analyses: {'; '.join(each)}."
    yield from dict.fromkeys(line for a in done for line in _model_parts(a["model"]))
    titles = {name: kind.title for name, kind in KINDS.items()}
    titles |= {"rell": "RELL on the contested resolutions", "posterior": "posterior probability"}
    used = dict.fromkeys(analysis["method"] for analysis in done)
    *first, last = (titles.get(method, method) + cite(method) for method in used)
    yield f"Support came from {', '.join(first)}{' and ' * bool(first)}{last}."
    if record.get("series"):
        yield f"It was also followed from amino acids through random recodings{cite('series')}."
    if any(analysis["checks"] for analysis in done):
        yield "The fit of the models was tested against alignments simulated from them."


def _distance(record: Record, cite: Citations) -> Sentences:
    method, builder = record["method"], record.get("builder")
    model = f" under {record['model']}{cite.models(record['model'])}" if record.get("model") else ""
    settings = [f"{k} = {v}" for k, v in record.get("settings", {}).items() if v is not None]
    if record.get("gamma"):
        settings.append(f"gamma-distributed rates of shape {record['gamma']}")
    if code := record.get("code"):
        settings.append(f"genetic code {code['number']}")
    if method:
        details = f", with {', '.join(settings)}" * bool(settings)
        yield f"Distances were computed by the method {method}{cite(method)}{model}{details}."
    if lacking := sum(record[key]["count"] for key in ("saturated", "unknown")):
        yield f"Saturated or unknown distances were filled in for {count(lacking, 'pair')} of taxa."
    if builder:
        zero = ", and negative branch lengths were set to 0" * record["options"]["nonnegative"]
        yield f"The tree was built by {BUILDERS[builder]}{cite(builder)}{zero}."


def _parsimony(record: Record, cite: Citations) -> Sentences:
    weighted = record["options"].get("costs") or "costs" in record["inputs"]
    kind = f"weighted parsimony{cite('sankoff')}" if weighted else f"parsimony{cite('fitch')}"
    if (search := record.get("search")) is None:
        yield f"The given trees were scored by {kind}."
    elif search["exact"]:
        yield f"The shortest trees under {kind} were found by branch and bound{cite('exact')}."
    else:
        ratchet = ""
        if search["ratchet"]:
            ratchet = f" and the ratchet{cite('ratchet')} on random sectors{cite('sectors')}"
        moves = "no" if search["swap"] == "none" else search["swap"].upper()
        yield f"Trees were sought under {kind}, with {moves} moves{ratchet}."
    if ordered := record["options"].get("ordered"):
        sites = "All sites" if ordered.strip().lower() == "all" else f"Sites {ordered}"
        yield f"{sites} had ordered states."
    gaps = "a state" if record["options"].get("gaps") == "state" else "missing data"
    yield f"Gaps counted as {gaps}."


_STEPS: dict[str, Callable[[Record, Citations], Sentences]] = {
    "infer": _likelihood,
    "fit": _likelihood,
    "select": _select,
    "check": _check,
    "bayes": _chains,
    "diagnose": _chains,
    "predict": _predict,
    "audit": _audit,
    "distance": _distance,
    "parsimony": _parsimony,
    "simulate": utility_methods.simulate,
    "tree compare": utility_methods.compare,
    "tree consensus": utility_methods.consensus,
    "tree root": utility_methods.root,
    "tree prune": utility_methods.prune,
    "tree date": utility_methods.date,
}
