"""The journal's records of what a result depended on."""

from dataclasses import dataclass, field

import msgspec

ABSENT, PRESENT = -1, -2  # in place of a size


class FileState(msgspec.Struct, array_like=True, frozen=True):
    """A file as a command found it. For a folder that it listed, the digest is of the names."""

    path: str  # relative to the study's folder, if the command reached it from there
    use: str  # see launch.file_trace
    size: int
    modified_ns: int = 0
    changed_ns: int = 0
    digest: str = ""  # large files have none, and go by their size and time
    suffixes: tuple[str, ...] = ()  # of the names that count in a folder; all do if it is empty
    prefixes: tuple[str, ...] = ()  # one for each suffix


@dataclass
class Inputs:
    """What launches depended on. Many cases share one such record."""

    inputs_id: str
    host: str
    time: float
    files: list[FileState]
    variables: dict[str, str]  # see launch.variables
    is_traced: bool  # else the files are a guess on the safe side
    created: list[str] = field(default_factory=list)  # in the study's folder, where it was absent


@dataclass
class Depended:
    """A case's launches, or a build, read these inputs."""

    subject: str  # the fingerprint that the config alone gives it
    revision: int  # how often its inputs had changed before
    inputs_id: str
    is_complete: bool  # a launch that fails may not get to read them all
