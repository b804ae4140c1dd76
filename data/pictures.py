"""Find pictures in folders and zips, and open them as upright RGB."""

import io
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from data.errors import InputError, refusing
from data.files import expand_home, from_system

MAX_PIXELS = 120_000_000
MAX_BYTES = 500_000_000

# Pillow alone cannot decode HEIC. It is listed so that a phone's photographs are not passed over in silence.
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".heic", ".heif"),
)


@dataclass(frozen=True, slots=True)
class Picture:
    """Where a picture is: a file of its own, or a member of the zip at `path`."""

    name: str  # its path inside the folder or zip, with forward slashes
    path: Path
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None
    folder: str = ""  # the name of that folder or zip

    def __str__(self) -> str:
        return str(self.path / self.name if self.member else self.path)

    def checksum(self) -> int:
        """The CRC-32 of the file, which tells whether it has changed. A zip has it ready."""
        return self.member[1].CRC if self.member else zlib.crc32(self._bytes())

    def open(self) -> Image.Image:
        """The picture as a viewer shows it: upright, in RGB, on white where it is transparent."""
        file = io.BytesIO(self._bytes())
        formats = [name for suffix, name in Image.registered_extensions().items() if suffix in _SUFFIXES]
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(file, formats=formats) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                image.load()
                with suppress(Exception):  # Pillow first turns the picture, and may then fail to rewrite a faulty tag
                    ImageOps.exif_transpose(image, in_place=True)
                return _rgb(image)
        except Image.DecompressionBombError:
            raise InputError(f"{self}: more than {MAX_PIXELS:,} pixels; save a smaller copy") from None
        except UnidentifiedImageError:
            raise InputError(f"{self}: not a picture in a format that can be read; save it as JPEG or PNG") from None
        except Exception as error:  # each of Pillow's decoders has its own errors for a damaged file
            raise InputError(f"{self}: cannot decode the picture: {error}") from None

    def _bytes(self) -> bytes:
        with refusing(f"{self}: cannot read it", Exception):  # so has each of zip's compression methods
            if (size := self.member[1].file_size if self.member else self.path.stat().st_size) > MAX_BYTES:
                raise ValueError(f"larger than {MAX_BYTES:,} bytes")
            with self.member[0].open(self.member[1]) if self.member else self.path.open("rb") as file:
                return file.read(size)


def find_pictures(paths: Iterable[str | Path]) -> list[Picture]:
    """The pictures in these folders, zips and single files. No two may have the same name."""
    found: dict[str, Picture] = {}
    for path in map(expand_home, paths):
        pictures = _pictures_in(path)
        if not pictures:
            raise InputError(f"{path}: holds no pictures (.jpg, .png and the like); a zip must be named itself")
        for picture in sorted(pictures, key=lambda picture: picture.name):
            first = found.setdefault(picture.name, picture)
            if first is not picture and first.checksum() != picture.checksum():
                raise InputError(f"{first} and {picture} differ but have one name; give a folder that holds both")
    return list(found.values())


def _pictures_in(path: Path) -> list[Picture]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    whole = Path(from_system(os.path.normpath(path.absolute())))  # `.` has a name too, and a link keeps its own
    if path.is_dir():
        files = {_name(file, path): file for file in _files_in(path, [path.resolve()])}
        return [Picture(name, file, folder=whole.name) for name, file in files.items() if _is_picture(name)]
    if path.suffix.lower() != ".zip":
        return [Picture(_name(path, path.parent), path, folder=whole.parent.name)]
    with refusing(f"{path}: not a whole zip file", OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        try:
            archive = zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 names without saying so
        except UnicodeDecodeError:
            archive = zipfile.ZipFile(path)
    members = [(member.filename.replace("\\", "/"), member) for member in archive.infolist() if not member.is_dir()]
    return [Picture(name, path, (archive, member), whole.stem) for name, member in members if _is_picture(name)]


def _files_in(folder: Path, visited: list[Path]) -> Iterator[Path]:
    """Links to other folders are followed, but not those that lead back up."""
    for path in folder.glob("[!.]*"):
        if not path.is_dir():
            yield path
        elif not any(above.is_relative_to(path.resolve()) for above in visited):
            yield from _files_in(path, [*visited, path.resolve()])


def _name(file: Path, folder: Path) -> str:
    """As a table would spell it, under any locale. Bytes that are not UTF-8 are kept, so that names stay distinct."""
    return from_system(file.relative_to(folder).as_posix(), "surrogateescape")


def _is_picture(name: str) -> bool:
    """Hidden files and folders hold thumbnails and macOS's `._photo.jpg` notes, not the user's pictures."""
    return name.lower().endswith(_SUFFIXES) and not any(part.startswith(".") for part in PurePosixPath(name).parts)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))  # convert() would clip at 255, not scale
    elif image.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no agreed white; save it with 8 or 16 bits")
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    return page
