"""The record of `audit` in tables."""

from collections.abc import Iterator, Sequence

from heterotree.formats.tables import format_table, join_taxa
from heterotree.runs.folder import Record
from heterotree.workflows.text import aligned, show

CLADES_SHOWN = 12


def overview(record: Record) -> list[str]:
    """The tables that the command prints above its conclusions."""
    analyses = [each for each in record["analyses"] if each["role"] != "series"]
    width = max(len(each["title"]) for each in analyses) + 2
    lines = aligned(
        ["Analysis".ljust(width) + "Model", "z, taxa", "z, sites", "Fits", "Counted"],
        [
            [
                each["title"].ljust(width) + (each["model"] or f"({each['status']})"),
                *(_z(each, key) for key in ("chi2", "div")),
                _fits(each),
                "yes" if each["counted"] else "no",
            ]
            for each in analyses
        ],
    )
    done = [each for each in analyses if each["status"] == "done"]

    def grid(heading: str, clades: Sequence[Record], key: str) -> list[str]:
        rows = [
            [clade[key], _verdict(clade), *(_cell(clade["support"][a["name"]]) for a in done)]
            for clade in clades
        ]
        return aligned([heading, "Verdict", *(each["title"] for each in done)], rows)

    doubtful = [c for c in record["clades"] if c["verdict"] != "robust" and not c["contradicted"]]
    if doubtful:
        lines += grid("Clade", doubtful[:CLADES_SHOWN], "label")
    if len(doubtful) > CLADES_SHOWN:
        lines.insert(-1, f"and {len(doubtful) - CLADES_SHOWN:,} more that are not robust")
    return lines + (
        grid("Hypothesis", record["hypotheses"], "name") if record["hypotheses"] else []
    )


def _verdict(clade: Record) -> str:
    ruled_out = clade["verdict"] == "unresolved" and clade["contradicted"]
    return "contradicted" if ruled_out else str(clade["verdict"])


def _z(analysis: Record, statistic: str) -> str:
    return show(analysis["checks"][statistic]["z"], "z.1f") if analysis["checks"] else ""


def _fits(analysis: Record) -> str:
    if analysis["checks"] is None:
        return ""
    return "yes" if analysis["fits_taxa"] and analysis["fits_sites"] else "no"


def _cell(value: float | None) -> str:
    return "" if value is None else f"{int(value)}"


def tables(record: Record) -> dict[str, Iterator[str]]:
    """The lines of each TSV file, by its name."""
    names = [analysis["name"] for analysis in record["analyses"]]
    header = ["verdict", "taxa", *names, "rival", "for", "against", "fitting", "preferred"]
    header += ["contradicted", "shared_composition", "trend", "reason"]

    def row(clade: Record) -> list[object]:
        return [
            clade["verdict"],
            join_taxa(clade["taxa"]),
            *clade["support"].values(),
            clade["rival"] and join_taxa(clade["rival"]["taxa"]),
            *(",".join(clade[key]) for key in ("for", "against", "fitting")),
            clade["preferred"],
            clade["contradicted"],
            clade["composition"] and clade["composition"]["shared"],
            clade["series"] and clade["series"]["trend"],
            clade["reason"],
        ]

    keys = ["name", "status", "model", "recode", "method", "log_likelihood"]
    flags = ["fits_taxa", "fits_sites", "counted", "message"]
    found = {
        "clades.tsv": format_table(
            ["clade", *header], ([c["label"], *row(c)] for c in record["clades"])
        ),
        "analyses.tsv": format_table(
            [*keys, "chi2_z", "div_z", *flags],
            (
                [
                    *(each[key] for key in keys),
                    *(each["checks"] and each["checks"][key]["z"] for key in ("chi2", "div")),
                    *(each[key] for key in flags),
                ]
                for each in record["analyses"]
            ),
        ),
    }
    if record["hypotheses"]:
        found["hypotheses.tsv"] = format_table(
            ["hypothesis", *header], ([h["name"], *row(h)] for h in record["hypotheses"])
        )
    return found
