import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from data import pictures
from data.errors import InputError
from data.pictures import Picture, find_pictures
from tests.data.samples import save

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
GREY = RGB[..., 0]


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


PNG = encoded(Image.fromarray(RGB))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The pixels of a file with these bytes. Its name says JPEG whatever it holds, as a saved web picture's may."""
    path = tmp_path_factory.mktemp("pictures") / "photo.jpg"

    def read(content):
        path.write_bytes(content)
        image = Picture(path.name, path).open()
        assert image.mode == "RGB"
        return np.asarray(image)

    return read


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


# What a camera stores under each EXIF orientation, for a scene whose upright form is RGB.
STORED = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1]]
STORED += [RGB.swapaxes(0, 1), np.rot90(RGB), RGB[::-1, ::-1].swapaxes(0, 1), np.rot90(RGB, -1)]


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(read, format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}.get(format, {})
    content = encoded(Image.fromarray(STORED[orientation - 1]), format, exif=exif, **options)
    np.testing.assert_allclose(read(content).astype(int), RGB, atol=4 if format == "JPEG" else 0)


@pytest.mark.parametrize(
    ("format", "dtype"), [("PNG", "u1"), ("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("PPM", "<i4")]
)
def test_grey_of_8_and_16_bits(read, format, dtype):
    levels = GREY.astype(int) * (1 if dtype == "u1" else 257)
    np.testing.assert_array_equal(read(encoded(Image.fromarray(levels.astype(dtype)), format)), np.dstack([GREY] * 3))


@pytest.mark.parametrize(("mode", "format"), [("P", "GIF"), ("P", "BMP"), ("CMYK", "JPEG"), ("CMYK", "TIFF")])
def test_palettes_and_inks(read, mode, format):
    image = Image.new("RGB", (8, 8), (204, 51, 0)).convert(mode)
    np.testing.assert_allclose(read(encoded(image, format))[0, 0].astype(int), (204, 51, 0), atol=2)


def test_transparent_parts_are_white(read):
    rgba = np.array([[[9, 9, 9, 0], [0, 0, 0, 128], [7, 7, 7, 255]]], np.uint8)
    for image in (Image.fromarray(rgba), Image.fromarray(rgba).convert("LA")):
        assert read(encoded(image)).tolist() == [[[255] * 3, [127] * 3, [7] * 3]]
    assert read(encoded(Image.new("P", (1, 1)), "GIF", transparency=0)).tolist() == [[[255] * 3]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a picture"),
        (encoded(Image.fromarray(RGB), "EPS"), "not a picture"),  # Pillow would hand it to Ghostscript
        (encoded(Image.fromarray(np.tile(RGB, (20, 20, 1))), "JPEG")[:-500], "cannot decode"),
        (encoded(Image.new("F", (2, 2), 0.5), "TIFF"), ".*32-bit"),
    ],
    ids=["empty", "PostScript", "cut off", "floats"],
)
def test_unreadable_pictures_are_named(read, content, cause):
    with pytest.raises(InputError, match=f"photo.jpg: {cause}"):
        read(content)


@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]), st.integers(0, 700), st.binary(max_size=2))
def test_a_damaged_file_opens_or_raises_our_error(read, format, place, junk):
    content = encoded(Image.fromarray(RGB), format)
    place %= len(content)
    try:
        with patch.object(pictures, "MAX_PIXELS", 10_000):  # a damaged header can claim any size
            assert read(content[:place] + junk + content[place + 1 :]).ndim == 3
    except InputError as error:
        assert "photo.jpg" in str(error)


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header_alone(read, side):
    header = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    with pytest.raises(InputError, match="more than 120,000,000 pixels"):
        read(PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:])


def test_too_large_a_member_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="a.png: .*larger than 10 bytes"):
        find_pictures([write_zip(tmp_path / "p.zip", {"a.png": PNG})])[0].open()


def test_a_folder_and_its_zip_list_the_same_pictures(tmp_path):
    wanted = ["B.JPG", "chats/été 1.png", "phone.heic"]
    members = dict.fromkeys([*wanted, "notes.txt", "__MACOSX/._B.JPG", ".thumbnails/B.JPG"], PNG)
    for name in members:
        (tmp_path / ".in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / ".in" / name).write_bytes(PNG)
    for source in (tmp_path / ".in", write_zip(tmp_path / "p.ZIP", members)):
        found = find_pictures([source])
        assert [picture.name for picture in found] == wanted
        assert found[1].checksum() == zlib.crc32(PNG)
        np.testing.assert_array_equal(found[1].open(), RGB)
    assert [picture.name for picture in find_pictures([tmp_path / ".in" / wanted[1]])] == ["été 1.png"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_names_in_an_undeclared_encoding(tmp_path, encoding):
    name = "été.png".encode(encoding)
    path = write_zip(tmp_path / "p.zip", {"x" * len(name): PNG})
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    (found,) = find_pictures([path])
    assert (found.name, found.open().size) == ("été.png", (6, 4))


@pytest.mark.skipif(os.name == "nt", reason="names are not bytes there")
def test_names_do_not_depend_on_the_locale(tmp_path):
    (tmp_path / "好.png").write_bytes(PNG)
    code = "import sys, data.pictures as p; print(ascii(p.find_pictures([p.Path(sys.argv[1])])[0].name))"
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    name = subprocess.check_output([sys.executable, "-c", code, tmp_path], env=env, cwd=Path(__file__).parents[2])
    assert name.strip() == rb"'\u597d.png'"


def test_a_faulty_exif_tag_does_not_stop_a_picture_from_being_turned(read):
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    content = encoded(Image.fromarray(STORED[5]), "JPEG", exif=exif, quality=100, subsampling=0)
    np.testing.assert_allclose(read(content).astype(int), RGB, atol=4)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_linked_folders_are_followed_but_not_in_a_circle(tmp_path):
    for name in ("photos/a.png", "elsewhere/b.png", "c.png"):
        save(tmp_path / name, b"")
    for link, target in [("photos/more", "elsewhere"), ("elsewhere/back", "photos"), ("photos/up", ".")]:
        (tmp_path / link).symlink_to(tmp_path / target)
    assert [picture.name for picture in find_pictures([str(tmp_path / "photos")])] == ["a.png", "more/b.png"]


def test_one_name_means_one_picture(tmp_path):
    first, same = (write_zip(tmp_path / name, {"1.png": PNG}) for name in ("first.zip", "same.zip"))
    assert len(find_pictures([first, same])) == 1
    with pytest.raises(InputError, match="first.zip.1.png and .*other.zip.1.png differ"):
        find_pictures([first, write_zip(tmp_path / "other.zip", {"1.png": PNG + b" "})])


def test_bad_sources_are_named(tmp_path):
    (tmp_path / "cut.zip").write_bytes(write_zip(tmp_path / "p.zip", {"1.png": PNG}).read_bytes()[:-30])
    for name, cause in [("cut.zip", "not a whole zip"), ("absent", "no such file"), ("", "holds no pictures")]:
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            find_pictures([tmp_path / name])


def test_coco(shared):
    found = find_pictures(sorted((shared / "coco").glob("*.zip")))
    assert len(found) == 14_123
    assert (found[0].name, found[0].open().size) == ("train2014/COCO_train2014_000000000009.jpg", (160, 160))
