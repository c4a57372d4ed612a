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

    def describe(self) -> str:
        """A few lines for people. Subclasses put their findings before this list of files."""
        if self.folder is None:
            return ""
        files = [*self.record["files"], "result.json", "log.txt"]
        if len(files) > 8:
            files[4:-3] = ["..."]
        return f"Files in {self.folder}: {', '.join(files)}"
