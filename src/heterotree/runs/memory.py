"""The former place of `heterotree.data.memory`, until its importers have changed."""

from heterotree.data.memory import processes_that_fit, require_memory

__all__ = ["processes_that_fit", "require_memory"]
