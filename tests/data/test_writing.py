import os
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from data.errors import InputError
from data.writing import locked, replacing, write_output, write_whole


@pytest.mark.parametrize(
    ("fault", "seen"), [(OSError(28, "No space left on device"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, fault, seen):
    write_whole(tmp_path / "a", b"old")
    with pytest.raises(seen), replacing(tmp_path / "a") as partial:
        partial.write_bytes(b"ha")
        raise fault
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


@pytest.mark.parametrize(("name", "cause"), [("", "it is a folder"), ("no/a", "its folder does not exist")])
def test_a_place_that_takes_no_file_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_whole(tmp_path / name, b"new")


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_a_link_is_replaced_and_not_followed_and_a_pipe_is_left_alone(tmp_path):
    mine, link, pipe = (Path(tmp_path, name) for name in ("mine", "link", "pipe"))
    mine.write_bytes(b"mine")
    link.symlink_to(mine)
    write_whole(link, b"new")
    assert (mine.read_bytes(), link.read_bytes()) == (b"mine", b"new")
    os.mkfifo(pipe)
    with pytest.raises(InputError, match="it is a device"):
        write_whole(pipe, b"new")
    assert pipe.is_fifo()


def test_a_folder_has_one_holder_at_a_time(tmp_path):
    for _ in range(2):
        with locked(tmp_path / "a", "busy"), pytest.raises(InputError, match="a: busy"), locked(tmp_path / "a", "busy"):
            pass


@pytest.mark.parametrize("refusals", [3, 99])
def test_a_file_that_another_program_holds_is_waited_for(refusals, tmp_path, monkeypatch):
    def replace(source, target, real=Path.replace):
        if len(waits) < refusals:
            raise PermissionError(13, "Access is denied")  # as on Windows
        return real(source, target)

    write_whole(tmp_path / "a", b"old")
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match="close it in any program") if refusals > 3 else nullcontext():
        write_whole(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old" if refusals > 3 else b"new"]
    assert sum(waits) < 10


def test_a_users_file_that_differs_is_kept_under_a_new_name(tmp_path, capsys):
    for content in (b"", b"first", b"first", b"second", b"third"):
        write_output(tmp_path / "a.csv", content)
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert found == {"a.csv": b"third", "a.old-1.csv": b"first", "a.old-2.csv": b"second"}
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["a.old-1.csv.", "a.old-2.csv."]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_full_disk_leaves_a_users_file_as_it_was(failing, tmp_path, monkeypatch):
    write_output(tmp_path / "a", b"old")
    monkeypatch.setattr("os.fsync", Mock(side_effect=[None] * failing + [OSError(28, "No space left on device")]))
    with pytest.raises(InputError, match="No space"):
        write_output(tmp_path / "a", b"new")
    assert (tmp_path / "a").is_file() and {path.read_bytes() for path in tmp_path.iterdir()} == {b"old"}


@pytest.mark.skipif(os.name != "posix", reason="needs permissions and links")
@pytest.mark.parametrize("write", [write_whole, write_output])
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_rewritten_file_keeps_its_permissions_and_no_link_is_copied(write, mode, tmp_path):
    write(tmp_path / "a", b"old")
    (tmp_path / "a").chmod(mode)
    write(tmp_path / "a", b"new")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {mode}
    (tmp_path / "link").symlink_to(tmp_path / "a")
    write(tmp_path / "link", b"other")
    assert not list(tmp_path.glob("link.*")) and (tmp_path / "a").read_bytes() == b"new"
