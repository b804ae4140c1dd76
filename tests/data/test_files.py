import gzip
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import files
from tests.data.samples import refused, save, save_zip


def test_a_member_is_chosen_by_the_earliest_pattern(tmp_path):
    path = save_zip(tmp_path / "A.ZIP", {"x/b.txt": "b", "x/a.json": "[1]", "__MACOSX/x/._a.json": "\0"})
    assert files.read_text(path, ["c.txt", "*.json", "b.txt"]) == "[1]"
    with refused(path, "holds no c.txt"):
        files.read_text(path, ["c.txt"])
    with refused(path, "both", "b.txt", "a.json"):
        files.read_text(path, ["x/*"])


def test_archives_as_powershell_and_macos_make_them(tmp_path):
    path = save_zip(tmp_path / "a.zip", {"x\\a.json": "[1]", "x/._a.json": "\0"})
    assert files.read_json(path, ["x/*.json"]) == [1]


def test_two_candidates_in_a_folder_are_refused(tmp_path):
    first = save(tmp_path / "one" / "a.txt", "a")
    assert files.find(tmp_path, ["a.txt"]) == first
    with refused(first, save(tmp_path / "two" / "a.txt", "a")):
        files.find(tmp_path, ["a.txt"])


def test_every_cut_or_changed_byte_of_an_archive_is_refused_or_harmless(tmp_path):
    text = "some words\n" * 20
    zipped = save_zip(tmp_path / "good.zip", {"a.txt": text}).read_bytes()
    for name, good in (("a.zip", zipped), ("a.gz", gzip.compress(text.encode(), mtime=0))):
        for i in range(len(good)):
            with refused(name):
                files.read_text(save(tmp_path / name, good[:i]), ["a.txt"])
            changed = save(tmp_path / name, good[:i] + bytes([good[i] ^ 0xFF]) + good[i + 1 :])
            try:
                assert files.read_text(changed, ["a.txt"]) == text
            except files.InputError as error:
                assert name in str(error)


@pytest.mark.parametrize("name", ["a.txt", "a.gz", "a.tar.gz", "a.zip"])
def test_too_much_text_is_refused_without_holding_it(name, tmp_path):
    text, path = b"a" * 20_000_000, tmp_path / name
    if name == "a.zip":
        save_zip(path, {"a.txt": text})
    else:
        save(path, gzip.compress(text, 1) if name.endswith("gz") else text)
    tracemalloc.start()
    try:
        with refused(path, "limit of 10 MB"):
            files.read_text(path, ["a.txt"], megabytes=10)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_text_of_exactly_the_limit_is_read(tmp_path):
    assert len(files.read_text(save(tmp_path / "a.gz", gzip.compress(b"a" * 10**6)), megabytes=1)) == 10**6


@pytest.mark.parametrize("last", ["café\n".encode("cp1252"), "café".encode()[:-1], b"a\0\n"])
def test_the_line_that_is_not_utf8_is_named(last, tmp_path):
    with refused("a.csv: line 5001: ", "UTF-8"):
        files.read_text(save(tmp_path / "a.csv", "\ufeff".encode() + "été\r\n".encode() * 5000 + last))


@pytest.mark.skipif(not Path("/dev/null").exists(), reason="no such devices here")
def test_a_device_is_refused():
    with refused("is a device"):
        files.read_text(Path("/dev/null"))


@given(st.text())
def test_text_from_the_system_is_the_same_under_an_ascii_locale(text):
    assert files.from_system(text.encode().decode("ascii", "surrogateescape")) == files.from_system(text) == text


def test_bytes_that_are_no_text_are_replaced_or_kept():
    assert files.from_system("caf\udce9") == "caf\ufffd"
    assert files.from_system("caf\udce9", "surrogateescape") == "caf\udce9"


def test_utf16_without_its_mark_is_refused(tmp_path):
    with refused("UTF-8"):
        files.read_text(save(tmp_path / "a.csv", "text,label".encode("utf-16-le")))


@pytest.mark.parametrize("text", ['{"a":\n [1,', "[" * 200_000, "9" * 5000], ids=["cut", "deep", "long-number"])
def test_bad_json_is_refused(text, tmp_path):
    with refused("a.json", "not JSON"):
        files.read_json(save(tmp_path / "a.json", text))


def test_the_locale_does_not_matter(tmp_path):
    code = "import sys, pathlib, data.files; print(ascii(data.files.read_text(pathlib.Path(sys.argv[1]))))"
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", code, save(tmp_path / "a.txt", "é好")]
    assert subprocess.check_output(command, env=env, cwd=Path(files.__file__).parents[1]).strip() == rb"'\xe9\u597d'"
