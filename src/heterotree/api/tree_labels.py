"""Support values in the labels of trees, and the thresholds that users set for them."""

import re

from heterotree.errors import InputError

NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,2})?")


def support_values(label: str) -> list[float]:
    """The numbers in a label such as 95, 80.5/99, pp=0.9 or Node7/95."""
    parts = (part.rpartition("=")[2].strip(" %") for part in label.split("/"))
    return [float(part) for part in parts if NUMBER.fullmatch(part)]


def read_min_support(given: float | str) -> list[float]:
    least = support_values(str(given))
    if len(least) != str(given).count("/") + 1 or min(least) < 0:
        raise InputError(
            f"--min-support {given} is not a threshold. Give one such as 0.95, 70 or 80/95."
        )
    return least
