"""The whole course as one file, from which pip can install it."""

import io
import subprocess
import zipfile
from pathlib import Path

from data.errors import InputError

NAME = "attention-by-hand"
_PARTS = "nn data models lessons docs tests pyproject.toml requirements.txt README.md CHANGELOG.md LICENSE"


def pack(root: Path) -> dict[str, bytes]:
    """Only what git tracks in the course's own folders goes in, so that a teacher's other files are not published."""
    listed = subprocess.run(
        ["git", "ls-files", "-z", "--", *_PARTS.split()], cwd=root, capture_output=True, encoding="utf-8"
    )
    if not listed.stdout:
        raise InputError("the site is made of files that git tracks: run this in a clone of the repository")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in listed.stdout.split("\0"):
            if (root / name).is_file():  # an entry has no date, so that two builds give the same bytes
                archive.writestr(zipfile.ZipInfo(f"{NAME}/{name}"), (root / name).read_bytes(), zipfile.ZIP_DEFLATED)
    return {f"{NAME}.zip": file.getvalue()}
