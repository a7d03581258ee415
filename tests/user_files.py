"""The state of a study's folder, by which a test sees that nothing in it was touched."""

import os
from pathlib import Path


def user_files(study):
    """Any write moves a file's change time, which no program can set back."""
    found = {}
    for folder, subfolders, files in os.walk(study.folder):
        if Path(folder) == study.folder and "results" in subfolders:
            subfolders.remove("results")
        for name in subfolders + files:
            status = Path(folder, name).lstat()
            found[Path(folder, name)] = status.st_ino, status.st_size, status.st_ctime_ns
    return found
