"""The folder that holds a study of `tune`. Only files that tune wrote are ever replaced."""

import json
import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from joulefront import secrets
from joulefront.errors import BadInput
from joulefront.files import digest, replacing, write_text
from joulefront.tune.job import UserJob

_RECORD = ".written-by-tune"


@dataclass(frozen=True)
class StudyFolder:
    path: Path
    identity: str  # of the work that it is for

    @classmethod
    def of(cls, job: UserJob, profile: str, asked: Path | None) -> "StudyFolder":
        identity = digest([list(job.identity), profile])
        folder = cls(asked or Path(f"tune-{job.name}-{identity[:6]}"), identity)
        if os.path.lexists(folder.path) and not folder.path.is_dir():
            raise BadInput(f"{folder.path} is no folder; give --study another name")
        if folder._record().get("identity", identity) != identity:
            raise BadInput(f"{folder.path} is the study of other work; give --study another name")
        return folder

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def profile(self) -> Path:
        return self.path / "profile"

    @property
    def site(self) -> Path:
        return self.profile / "site.yaml"

    def run_arguments(self, config: Path | None = None) -> list[str]:
        return ["--configfile", str(config or self.config), "--profile", str(self.profile)]

    @property
    def rerun_command(self) -> str:
        return shlex.join(["joulefront", "run", *self.run_arguments()])

    def how_to_try_more(self, edited: Collection[Path]) -> str:
        """`rerun_command` would measure too, but only tune writes the new script."""
        if self.config in edited:
            return f"To try more, edit {self.config} and repeat this command."
        return (
            "To try more, repeat this command with another --deadline or --budget, or after "
            f"editing {self.config}."
        )

    def _record(self) -> dict[str, str]:
        """The digest of each file as it was written, by its path in the folder."""
        try:
            return dict(json.loads((self.path / _RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.path))

    def edited(self, texts: Mapping[Path, str]) -> list[Path]:
        """Those of the files that the user has edited. They stay, so they must need no change."""
        record, found = self._record(), []
        for path, text in texts.items():
            if not os.path.lexists(path):
                continue
            written = record.get(self._name(path))
            present = path.read_text("utf-8", "replace") if path.is_file() else None
            if present == text or (written and digest(present) == written):
                continue
            if not written:
                raise BadInput(f"{path} was not written by tune; give --study another folder")
            if digest(text) != written:
                raise BadInput(
                    f"{path} has been edited, and this call would change it. Make that change "
                    "there and repeat tune with its earlier options, or delete the file to have it "
                    "written afresh. The measurements are kept either way"
                )
            found.append(path)
        return found

    def write(self, texts: Mapping[Path, str]) -> None:
        edited, record = self.edited(texts), self._record()
        for path, text in texts.items():
            if path not in edited and not (path.exists() and path.read_bytes() == text.encode()):
                with replacing(path) as scratch:
                    scratch.touch(0o666 if secrets.masked(text) == text else 0o600)
                    scratch.write_text(text, encoding="utf-8")
            record |= {"identity": self.identity, self._name(path): digest(text)}
            write_text(self.path / _RECORD, json.dumps(record))
