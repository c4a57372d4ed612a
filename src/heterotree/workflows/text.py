"""Numbers and tables as the commands print them."""


def show(value: float | None, style: str = "z,.2f") -> str:
    return "NA" if value is None else format(value, style)


def aligned(header: list[str], rows: list[list[str]]) -> list[str]:
    """The first column to the left and the others to the right, then a blank line."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    lines = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in [header, *rows]
    )
    return [*lines, ""]
