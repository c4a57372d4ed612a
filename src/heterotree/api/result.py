"""What every public function returns."""

from dataclasses import dataclass, field
from pathlib import Path

from heterotree.runs.folder import Record, format_record


@dataclass(frozen=True, eq=False)
class Result:
    """`record` is the content of result.json, and `folder` is where it was written, if at all."""

    record: Record = field(repr=False)
    folder: Path | None

    @property
    def seed(self) -> int:
        return int(self.record["seed"])

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.record["warnings"])

    def to_json(self) -> str:
        """The text of result.json."""
        return format_record(self.record)

    def findings(self) -> list[str]:
        """The lines that `describe` puts before its list of files."""
        return []

    def describe(self) -> str:
        """The summary that the command prints."""
        if self.folder is None:
            return "\n".join(self.findings())
        files = [*self.record["files"], "result.json", "log.txt"]
        if len(files) > 8:
            files[4:-3] = ["..."]
        return "\n".join([*self.findings(), f"Files in {self.folder}: {', '.join(files)}"])
