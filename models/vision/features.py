"""Encode each picture once, into one file. After an interruption, the work goes on from a journal."""

import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data.errors import InputError, refusing
from data.features import WIDTH, Features, load, save
from data.pictures import Picture, find_pictures
from data.writing import check_folder_writable
from models.vision.encoder import Encoder
from models.vision.journal import Journal, open_journal

_COMMIT_EVERY = 16  # pictures; a crash loses at most this many


def encode_all(sources: list[Path], out: Path, network: str, weights: Path | None = None) -> dict:
    """Encode the pictures that `out` lacks. It returns what was done."""
    pictures = find_pictures(sources)
    check_folder_writable(out.parent)
    earlier_encoder = _check_replaceable(out, network, pictures) if out.exists() else None
    encode = Encoder(network, weights)  # this may download, so the checks come first
    if earlier_encoder not in (None, encode.identity):
        raise _other_encoder(out, earlier_encoder, encode.identity)
    with refusing(f"{out}: cannot make its folder", OSError):
        out.parent.mkdir(parents=True, exist_ok=True)

    with open_journal(out.with_name(f"{out.name}.partial"), encode.identity) as journal:
        if out.exists():
            _reuse(load(out), journal)
        checksums: dict[str, int] = {}
        skipped, encoded = [], 0
        for picture in tqdm(pictures, unit=" pictures", mininterval=0.5 if sys.stderr.isatty() else 30):
            try:
                checksum = picture.checksum()
                if journal.get(picture.name, checksum) is None:
                    journal.put(picture.name, checksum, encode(picture.open()))
                    encoded += 1
                    if encoded % _COMMIT_EVERY == 0:
                        journal.commit()
                checksums[picture.name] = checksum
            except InputError as error:
                tqdm.write(f"skipped {error}", file=sys.stderr)
                skipped.append(picture.name)
        journal.commit()
        if checksums:
            vectors = np.empty((len(checksums), WIDTH), np.float32)  # the only copy in memory
            for row, (name, checksum) in enumerate(checksums.items()):
                vectors[row] = journal.get(name, checksum)
            folders = [picture.folder for picture in pictures if picture.name in checksums]
            save(out, Features(list(checksums), vectors, encode.identity, list(checksums.values()), folders))
    if not checksums:
        raise InputError(f"{out}: not written, since none of the pictures could be read")
    counts = {"pictures": len(checksums), "encoded": encoded, "skipped": skipped}
    return {"out": str(out), "encoder": encode.identity, **counts}


def _check_replaceable(out: Path, network: str, pictures: list[Picture]) -> str:
    """A file is replaced only by features from the same encoder, which is returned, for the same pictures or more."""
    try:
        old = load(out)
    except InputError as error:
        cause = "it is a folder" if out.is_dir() else error
        raise InputError(f"--out {out} exists and is left alone: {cause}") from None
    if old.encoder.partition(":")[0] != network:
        raise _other_encoder(out, old.encoder, network)
    if lost := set(old.names) - {picture.name for picture in pictures}:
        cause = f"would lose {len(lost)} of its pictures, such as {min(lost)!r}"
        raise InputError(f"--out {out} {cause}; name those too, or choose another file")
    return old.encoder


def _other_encoder(out: Path, earlier: str | None, now: str) -> InputError:
    return InputError(f"--out {out} holds features from {earlier}, not {now}; choose another file")


def _reuse(old: Features, journal: Journal) -> None:
    for name, checksum, vector in zip(old.names, old.checksums, old.vectors):
        journal.put(name, checksum, vector)
