"""The table that features.py prints, and the gaps that it shows.

A side is one program's runs at a feature's four sizes: None where there is no such size, and
{"over": seconds} where the program was stopped.
"""

SIZES = ("small", "10x sites", "10x taxa", "large")
COLUMNS = (
    "Feature", "Small input", "Program", "Small", "10x sites", "10x taxa", "Large", "Peak MB",
    "Quality: ours, peer's", "Python: small, large", "Report", "Start-up",
)  # fmt: skip
NOISE = 0.05  # seconds; no gap is read into less
SLACK = 2.5  # on growth, for logarithms and for data that outgrow the processor's caches


def _seconds(value):
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}" if value >= 0.01 else f"{value:.3f}"


def _cell(run):
    return "" if run is None else f"> {run['over']:g}" if "over" in run else _seconds(run["cpu"])


def _finished(side):
    return [size for size, run in enumerate(side) if run and "cpu" in run]


def _at(size, ours):
    return "" if size == _finished(ours)[-1] else f" ({SIZES[size]})"


def _slower(ours, theirs):
    """The sizes at which we take over twice the peer's time."""
    sizes = _finished(theirs)
    return [
        k for k in sizes if ours[k]["cpu"] > max(2 * theirs[k]["cpu"], theirs[k]["cpu"] + NOISE)
    ]


def rows(feature, ours, peers):
    """Ours, then one for each peer. Memory and quality are those of the largest finished run."""
    last = ours[_finished(ours)[-1]]
    shape = f"{feature.taxa}" + f" x {feature.sites:,} {feature.unit}".rstrip() * bool(
        feature.sites
    )
    python = f"{_seconds(ours[0]['function'])}, {_seconds(last['function'])}"
    startup = min(run["startup"] for run in ours if run)
    yield (
        f"`{feature.name}`", shape, "ours" if feature.peers else "ours (no peer)",
        *map(_cell, ours), f"{last['mb']:.0f}", "", python, _seconds(last["report"]),
        f"{startup:.1f}",
    )  # fmt: skip
    for name, theirs in peers.items():
        cells, memory, quality = list(map(_cell, theirs)), "", ""
        for size in _slower(ours, theirs):
            cells[size] = f"**{cells[size]}**"
        for size in _finished(theirs)[-1:]:
            memory = f"{theirs[size]['mb']:.0f}{_at(size, ours)}"
            quality = _quality(feature, ours, theirs, size) + _at(size, ours) * bool(
                feature.measure
            )
        yield "", "", name, *cells, memory, quality, "", "", ""


def _quality(feature, ours, theirs, size):
    if not (measure := feature.measure):
        return ""
    values = (f"{side[size]['quality']:.{measure.digits}f}" for side in (ours, theirs))
    return f"{measure.name} {', '.join(values)}"


def gaps(feature, ours, peers):
    """Sentences on where we are slow, worse, or grow too fast."""
    measure = feature.measure
    for name, theirs in peers.items():
        for size in _finished(theirs):
            mine, other = ours[size], theirs[size]
            where = f"{feature.name}, {SIZES[size]}"
            figures = f" ({_quality(feature, ours, theirs, size)})" if measure else ""
            if size in _slower(ours, theirs):
                fair = not (measure and measure.worse(other["quality"], mine["quality"]))
                kind = "SLOW" if fair else "slower but better"
                yield f"{kind}: {where}: {mine['cpu'] / other['cpu']:.1f} times {name}{figures}"
            if measure and measure.worse(mine["quality"], other["quality"]):
                yield f"worse result: {where}: than {name}{figures}"
    sizes = feature.sizes()
    for a, b in ((0, 1), (0, 2), (1, 3), (2, 3)):
        if not (sizes[a] and sizes[b]) or sizes[b][0] < sizes[a][0]:
            continue
        needed = 1.0
        for before, after, power in zip(sizes[a], sizes[b], feature.powers, strict=True):
            needed *= (after / before) ** power if before else 1
        if ours[b]["cpu"] > SLACK * needed * ours[a]["cpu"] + NOISE:
            growth = f"{ours[b]['cpu'] / ours[a]['cpu']:.0f} times, where {needed:.0f} is needed"
            yield f"GROWTH: {feature.name}, {SIZES[a]} to {SIZES[b]}: {growth}"


def markdown(table):
    lines = [COLUMNS, ["---"] * len(COLUMNS), *table]
    return "".join(f"| {' | '.join(line)} |\n".replace("  ", " ") for line in lines)
