"""The character matrix of a NEXUS file."""

import re
from collections.abc import Iterator, Mapping

from heterotree.data.alphabet import Alphabet, Kind
from heterotree.data.names import check_names
from heterotree.errors import InputError
from heterotree.formats.assumptions import BLOCKS, COMMANDS, read_assumptions
from heterotree.formats.files import each_line
from heterotree.formats.rows import (
    Rows,
    alphabet_tag,
    check_size,
    count_sites,
    gather,
    headed_rows,
    read_alphabet_tag,
    squeeze,
)
from heterotree.formats.statements import QUOTED, nexus_commands, quote, unquote

MAX_SETTINGS = 100_000  # characters of one DIMENSIONS or FORMAT command

_HEAD = 1000  # characters in which our remark is looked for
_KINDS: dict[str, Kind | None] = {
    "": None,
    "dna": "dna",
    "rna": "dna",
    "nucleotide": "dna",
    "protein": "protein",
    "standard": "states",
    "restriction": "states",
    "binary": "states",
}
_SETTING = re.compile(rf"(\w+)(?:\s*=\s*({QUOTED}|\([^)]*\)|[^\s,]+))?")
_EQUATE = re.compile(r"(\S)\s*=\s*([{(][^})]*[})]|\S)")
_NAME = re.compile(rf"\s*+({QUOTED}|\S+)")
_WORD = re.compile(rf"{QUOTED}|(?:[^\s{{(]++|[{{(][^{{}}()]{{1,80}}+[}})]|\S)++")
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}/\\,;:=*'"`+<>-]|^\d+$""")


def parse(text: str) -> Rows:
    settings: dict[str, str] = {}
    found = []
    assumed = []
    for block, command, statement in nexus_commands(text):
        if command in COMMANDS and block in BLOCKS:
            assumed.append((command, statement))
        elif block not in ("taxa", "data", "characters"):
            continue
        elif command in ("dimensions", "format"):
            if len(statement.text) > MAX_SETTINGS:
                raise InputError(
                    f"{command.upper()} runs on for over {MAX_SETTINGS:,} characters. "
                    "Check that it ends in a semicolon."
                )
            settings |= {key.lower(): unquote(v) for key, v in _SETTING.findall(statement.text)}
        elif command == "matrix":
            # Some programs leave out the matrix's own semicolon.
            matrix = statement.text
            ending = re.search(r"\n\s*end(?:block)?\Z", matrix[-40:], re.IGNORECASE)
            found.append((matrix.removesuffix(ending[0]) if ending else matrix, dict(settings)))
    if not found:
        raise InputError(
            "it has no MATRIX in a DATA or CHARACTERS block. Give a file that holds the sequences."
        )
    if len(found) > 1:
        raise InputError(f"it holds {len(found)} matrices. Put each in a file of its own.")
    matrix, settings = found[0]
    _refuse_unsupported(settings)
    names, sequences = _read_matrix(matrix, settings)
    kind = _KINDS[settings.get("datatype", "").lower()]
    meanings = _meanings(settings)
    if "matchchar" in settings and "." in sequences[0].translate(meanings):
        raise InputError(
            f"the first row, {names[0]}, holds the MATCHCHAR {settings['matchchar']!r} and so has "
            "nothing to match. Spell that row out."
        )
    assumptions, notes = read_assumptions(assumed, names, count_sites(sequences[0]))
    return Rows(
        names,
        [_translate(sequence, meanings) for sequence in sequences],
        kind,
        "" if kind in ("dna", "protein") else _states(settings),
        "match" if "matchchar" in settings else "judge",
        notes,
        read_alphabet_tag(text[:_HEAD])[3],
        assumptions,
    )


def _is_on(settings: Mapping[str, str], key: str) -> bool:
    return settings.get(key, "no").lower() not in ("no", "false")


def _refuse_unsupported(settings: Mapping[str, str]) -> None:
    datatype = settings.get("datatype", "")
    if datatype.lower() not in _KINDS:
        raise InputError(
            f"DATATYPE={datatype} is not supported. Give one matrix of DNA, RNA, PROTEIN or "
            "STANDARD data."
        )
    refused = [key for key in ("transpose", "tokens", "nolabels") if _is_on(settings, key)]
    plain = {
        "labels": ("", "yes", "left"),
        "items": ("states",),
        "statesformat": ("statespresent",),
    }
    refused += [
        f"{key}={settings[key]}"
        for key, values in plain.items()
        if settings.get(key, values[0]).lower().strip("()") not in values
    ]
    symbols = squeeze(settings.get("symbols", ""))
    if _is_on(settings, "respectcase") and len(set(symbols.upper())) < len(set(symbols)):
        refused.append("respectcase")
    if refused:
        raise InputError(
            f"FORMAT {refused[0].upper()} is not supported. Export the matrix with a named row "
            "for each taxon and a letter or digit for each state."
        )


def _count(settings: Mapping[str, str], key: str) -> int:
    value = settings.get(key, "")
    if not re.fullmatch(r"[0-9]{1,12}", value) or int(value) == 0:
        raise InputError(f"DIMENSIONS gives no usable {key}. Add {key}= with a count above zero.")
    return int(value)


def _read_matrix(matrix: str, settings: Mapping[str, str]) -> tuple[list[str], list[str]]:
    sites = _count(settings, "nchar")
    named = filter(None, map(_NAME.match, each_line(matrix)))
    pieces = [(unquote(line[1]), squeeze(line.string[line.end() :])) for line in named]
    names, sequences = gather(pieces)
    taxa = _count(settings, "ntax") if "ntax" in settings else None
    # Rows that are not interleaved may wrap or share a line, so only NCHAR shows where they end.
    by_line = _is_on(settings, "interleave") or len(pieces) == taxa
    if not by_line and any(count_sites(sequence) != sites for sequence in sequences):
        names, sequences = _read_by_count(matrix, sites, taxa)
    if not names:
        raise InputError("the MATRIX is empty. Add the sequences.")
    if by_line:
        check_names(names)
    check_size(names, sequences, (taxa or len(names), "ntax"), (sites, "nchar"))
    return names, sequences


def _read_by_count(matrix: str, sites: int, taxa: int | None) -> tuple[list[str], list[str]]:
    names: list[str] = []
    pieces: list[list[str]] = []
    room = 0
    for found in _WORD.finditer(matrix):
        word = found[0]
        piece = squeeze(word)
        size = count_sites(piece)
        if room <= 0 or (room < sites and size > room):
            if taxa and len(names) > 2 * taxa + 10_000:
                raise InputError(
                    f"the MATRIX holds far more than {taxa:,} taxa of {sites:,} sites. "
                    "Correct ntax and nchar, or the sequences."
                )
            names.append(unquote(word))
            pieces.append([])
            room = sites
        else:
            pieces[-1].append(piece)
            room -= size
    return names, ["".join(parts) for parts in pieces]


def _meanings(settings: Mapping[str, str]) -> dict[int, str]:
    """A table from the symbols that FORMAT declares to the usual ones."""
    usual = {"gap": "-", "missing": "?", "matchchar": "."}
    meanings = {key: squeeze(to) for key, to in _EQUATE.findall(settings.get("equate", ""))}
    for key, symbol in usual.items():
        if key not in settings:
            continue
        if len(settings[key]) != 1:
            raise InputError(f"{key.upper()} is {settings[key]!r}. Make it a single character.")
        meanings[settings[key]] = symbol
    either_case = {key.swapcase(): to for key, to in meanings.items() if key.isascii()} | meanings
    return {ord(key): to for key, to in either_case.items()}


def _translate(sequence: str, meanings: dict[int, str]) -> str:
    changes = any(chr(key) != to and chr(key) in sequence for key, to in meanings.items())
    return sequence.translate(meanings) if changes else sequence


def _states(settings: Mapping[str, str]) -> str:
    """The declared states, with ranges such as 0~5 spelt out."""
    if settings.get("datatype", "").lower() in ("restriction", "binary"):
        return "01"
    symbols = re.sub(
        r"([0-9A-Z])~([0-9A-Z])",
        lambda ends: "".join(filter(str.isalnum, map(chr, range(ord(ends[1]), ord(ends[2]) + 1)))),
        squeeze(settings.get("symbols", "")).upper(),
    )
    special = "-?.," + "".join(map(chr, _meanings(settings)))
    return "".join(dict.fromkeys(s for s in symbols if s not in special and s.isascii()))


def write(sequences: Mapping[str, str], alphabet: Alphabet) -> Iterator[str]:
    datatype = alphabet.kind.upper()
    if alphabet.kind == "states":
        datatype = f'STANDARD SYMBOLS="{alphabet.states}"'
    names = [quote(name, _NEEDS_QUOTES) for name in sequences]
    width = max(map(len, names)) + 2
    rows = sequences.values()
    lines = [
        "#NEXUS",
        *[alphabet_tag(alphabet)] * alphabet.recoded,
        "BEGIN DATA;",
        f"  DIMENSIONS NTAX={len(rows)} NCHAR={count_sites(next(iter(rows)))};",
        f"  FORMAT DATATYPE={datatype} MISSING=? GAP=-;",
        "  MATRIX",
        "",
    ]
    heads = (f"  {name.ljust(width)}" for name in names)
    return headed_rows(heads, rows, "\n".join(lines), "  ;\nEND;\n")
