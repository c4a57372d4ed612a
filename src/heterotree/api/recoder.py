"""--recode and --translate: changing the alphabet of a run's alignment, and saying how."""

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Ints
from heterotree.data.names import listing
from heterotree.data.recoding import Scheme, named_scheme
from heterotree.data.recoding_random import similarity
from heterotree.data.translation import genetic_code, translate_alignment
from heterotree.errors import InputError
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.minmax import LEVEL, is_minmax, minmax_bins, minmax_size


class Recoder:
    """A scheme as it was asked for. Its bins may have to wait for the seed and the data."""

    def __init__(self, name: str, alphabet: Alphabet) -> None:
        self.needs_data, self.positions = is_minmax(name), ""
        if self.needs_data:
            self._size = minmax_size(name, alphabet)
            self.name = f"minmax:{self._size}" if self._size else "minmax"
        else:
            scheme = named_scheme(name, alphabet)
            self.name, self.positions = scheme.name, scheme.positions
        self._record: Record = {}

    def choose(self, sample: Alignment, seed: int) -> Scheme:
        """The scheme, with any data-specific bins fitted to `sample`."""
        details: Record = {}
        if self.needs_data:
            found = minmax_bins(sample, self._size, seed)
            scheme = Scheme(self.name, found.bins)
            details = {"chi_squared": found.chi_squared, "p": found.p}
        else:
            scheme = named_scheme(self.name, sample.alphabet, seed)
            if self.name.startswith("random"):
                details = {"similarity": similarity(scheme.bins)}
        self._record = {
            "scheme": scheme.name,
            "bins": list(scheme.bins),
            "symbols": scheme.symbols(),
            "missing": scheme.left_out(sample.alphabet),
            "codon_positions": [int(position) for position in scheme.positions] or None,
            **details,
        }
        return scheme

    def check_sites(self, sites: Ints) -> None:
        """Refuse a choice of sites (from 0) that has none of the codon positions to be recoded."""
        if not any((sites % 3 + 1 == int(position)).any() for position in self.positions):
            raise InputError(
                f"The scheme {self.name} would change nothing, since --keep-sites keeps none of "
                "its codon positions. Keep them, or leave the scheme out."
            )

    def report(self, monitor: Monitor) -> Record:
        record = self._record
        monitor.note(describe_recoding(record))
        if record.get("p", 1) <= LEVEL:
            monitor.warn(
                f"Compositions still differ in these {len(record['bins'])} minmax bins. "
                "A model with +NH allows for that."
            )
        return record


def describe_recoding(record: Record) -> str:
    bins = [f"{s}={members}" for s, members in zip(record["symbols"], record["bins"], strict=True)]
    if record["missing"]:
        bins.append(f"unknown={record['missing']}")
    text = f"Recoded by {record['scheme']}: {' '.join(bins)}"
    if "similarity" in record:
        text += f" ({record['similarity']}% similar to Dayhoff-6)"
    if "p" in record:
        text += f" (worst taxon: chi-squared {record['chi_squared']:.2f}, p = {record['p']:.3g})"
    return f"{text}."


class Translator:
    """A genetic code and a reading frame."""

    def __init__(self, code: int | str, frame: int | None) -> None:
        if frame not in (None, 1, 2, 3):
            raise InputError(f"--frame is {frame}, but the first codon starts at site 1, 2 or 3.")
        self._code, self._frame = genetic_code(code), frame or 1
        self.options: Record = {"translate": self._code.number, "frame": self._frame}

    def codons_of(self, sites: Ints, num_sites: int) -> Ints:
        """The whole codons that hold any of the `sites`. Both count from 0."""
        codons = np.unique((sites - self._frame + 1) // 3)
        return codons[(codons >= 0) & (codons < (num_sites - self._frame + 1) // 3)]

    def apply(self, alignment: Alignment) -> Alignment:
        self._done = translate_alignment(alignment, self._code, self._frame)
        return self._done.alignment

    def report(self, monitor: Monitor) -> Record:
        done, code = self._done, self._code
        inner = sum(done.inner_stops.values())
        monitor.note(
            f"Translated {done.alignment.num_sites:,} codons by code {code.number} ({code.name}). "
            f"Written as X: {done.final_stops + inner:,} stop codons, {done.partial_codons:,} "
            f"codons with gaps in them and {done.ambiguous_codons:,} ambiguous codons."
        )
        if inner:
            taxa = listing([f"{name} ({count:,})" for name, count in done.inner_stops.items()])
            monitor.warn(f"Stop codons inside {taxa}. Check the genetic code and --frame.")
        if left := done.unused_sites - (self._frame - 1):
            monitor.warn(f"The last codon has only {left} of its 3 sites, and was left out.")
        return {
            "code": code.number,
            "name": code.name,
            "frame": self._frame,
            "final_stops": done.final_stops,
            "inner_stops": done.inner_stops,
            "partial_codons": done.partial_codons,
            "ambiguous_codons": done.ambiguous_codons,
            "unused_sites": done.unused_sites,
        }
