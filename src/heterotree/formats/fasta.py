"""FASTA."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from heterotree.errors import InputError
from heterotree.formats.rows import Rows, headed_rows, read_alphabet_tag, refuse_names, squeeze
from heterotree.formats.statements import past

MAX_RECORDS = 2_000_000

_COMMENTS = re.compile(r"(?:\s*+[;#][^\n]*+)*+\s*+")
_COMMENT_LINES = re.compile(r"\n[;#].*+(?:\n++[;#].*+)*+")
_BODY = re.compile(r"(?:\n++(?:[;#].*+)?|[^>\n]++)*+")  # A ">" in a comment starts no record.
# A header in a comment, any further comments, and then the first residue if one follows.
_HIDDEN_HEADER = re.compile(r"\n([;#][;# \t]*+>.*+)(?:\s*+[;#].*+)*+\s*+(.?)")


def recognizes(text: str) -> bool:
    return text.startswith(">", past(_COMMENTS, text, 0))


def parse(text: str) -> Rows:
    return parse_pieces([text])


def parse_pieces(pieces: Iterable[str]) -> Rows:
    """The text may be cut anywhere. It is never held whole, since fresh memory is slow to get."""
    headers, sequences = [], []
    for text in _whole_records(pieces):
        start = past(_COMMENTS, text, 0)
        while start < len(text):
            # The next ">" need not start a line: files get joined without a final newline.
            middle = _find(text, "\n", start)
            end = _find(text, ">", middle)
            body = text[middle:end]
            if ";" in body or "#" in body:
                end = past(_BODY, text, middle)
                # A comment right after the header remarks on it, or is its former wording.
                _refuse_orphans(text, _find(text, "\n", middle + 1), end)
                body = _COMMENT_LINES.sub("", text[middle:end])
            headers.append(text[start + 1 : middle].strip())
            sequences.append(squeeze(body))
            start = end
            if len(headers) > MAX_RECORDS:
                raise InputError(f"it holds over {MAX_RECORDS:,} sequences. Split it into parts.")
    headers[0], kind, states, recoded = read_alphabet_tag(headers[0])
    names = _names(headers)
    notes: tuple[str, ...] = ()
    if cut := [(name, line) for name, line in zip(names, headers, strict=True) if name != line]:
        notes = (f"Names end at the first blank: {cut[0][0]!r} from {cut[0][1][:80]!r}.",)
    elif any(len(name.split()) > 1 for name in names):
        notes = ("Names are whole header lines, since their first words are not all different.",)
    return Rows(names, sequences, kind, states, notes=notes, recoded=recoded)


def _refuse_orphans(text: str, start: int, end: int) -> None:
    """A sequence without its header would be taken for the previous record's."""
    for hidden in _HIDDEN_HEADER.finditer(text, start, end):
        if hidden[2]:
            raise InputError(
                f"the header {hidden[1][:80]!r} is commented out, but its sequence is not. "
                "Comment out or delete both."
            )


def _whole_records(pieces: Iterable[str]) -> Iterator[str]:
    """The same text, cut only before a ">" that starts a line."""
    held: list[str] = []
    for piece in pieces:
        cut = piece.rfind(">")
        if cut > 0 and piece[cut - 1] == "\n":
            yield "".join([*held, piece[:cut]])
            held = [piece[cut:]]
        else:
            held.append(piece)
    yield "".join(held)


def _find(text: str, mark: str, start: int) -> int:
    found = text.find(mark, start)
    return len(text) if found < 0 else found


def _names(headers: Sequence[str]) -> list[str]:
    """First words, as other programs take them, unless only whole lines tell the taxa apart."""
    words = [header.split(maxsplit=1)[0] if header else "" for header in headers]
    return words if len(set(words)) == len(words) else list(headers)


def write(sequences: Mapping[str, str], tag: str) -> Iterator[str]:
    names = list(sequences)
    refuse_names(names, r"^\s|\s$|[\r\n]", "FASTA", "with blanks at their ends")
    if _names(names) != names:
        refuse_names(names, r"\s", "FASTA", "with blanks, which start a description")
    headers = [f"{names[0]} {tag}".strip(), *names[1:]]
    return headed_rows([f">{header}\n" for header in headers], sequences.values())
