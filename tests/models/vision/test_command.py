import argparse
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data.errors import InputError
from data.features import load
from models.vision import encode_picture
from models.vision.encoder import Encoder
from models.vision.journal import open_journal
from models.workshop.ateam import features as command
from tests.models.vision.weights import picture

# os._exit, like kill -9, runs no clean-up of any kind.
DIE_AT_THE_SIXTH_PICTURE = """
import argparse, itertools, os
from data.pictures import Picture
from models.vision import features
from models.workshop.ateam import features as command
count, real = itertools.count(1), Picture.open
Picture.open = lambda picture: os._exit(9) if next(count) == 6 else real(picture)
features._COMMIT_EVERY = 2
parser = argparse.ArgumentParser()
command.add_arguments(parser)
command.command(parser.parse_args())
"""


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "mes photos").mkdir()
    for seed in range(3):
        picture(seed).save(tmp_path / "mes photos" / f"é{seed}.png")
    return tmp_path / "mes photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "features.safetensors"


def features(images, out, weights):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.command(parser.parse_args([str(images), "--out", str(out), "--weights", str(weights)])).values


def test_pictures_are_encoded_and_unreadable_ones_named(photos, out, narrow, capsys):
    (photos / "broken.jpg").write_text("not a picture")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(0).rotate(90, expand=True).save(photos / "sideways.png", exif=exif)
    report = features(photos, out, narrow[0])
    stored, printed = load(out), capsys.readouterr()
    assert (report["pictures"], report["skipped"], report["encoder"]) == (4, ["broken.jpg"], stored.encoder)
    assert "broken.jpg" in printed.err and printed.out == ""
    first, second, sideways = stored.vectors[stored.rows(["é0.png", "é1.png", "sideways.png"])]
    np.testing.assert_array_equal(second, encode_picture(photos / "é1.png", stored.encoder, narrow[0]))
    np.testing.assert_array_equal(sideways, first)
    assert not np.allclose(first, second)
    assert set(out.parent.iterdir()) == {photos, out}


def test_a_killed_job_continues_to_the_same_bits(photos, out, narrow):
    for seed in range(3, 7):
        picture(seed).save(photos / f"é{seed}.png")
    arguments = [sys.executable, "-c", DIE_AT_THE_SIXTH_PICTURE, photos, "--out", out, "--weights", narrow[0]]
    assert subprocess.run(arguments, cwd=Path(__file__).parents[3], capture_output=True).returncode == 9
    assert not out.exists()
    with pytest.raises(InputError, match="unfinished work of resnet50:"):
        features(photos, out, narrow[1])
    assert features(photos, out, narrow[0])["encoded"] == 3
    features(photos, out.with_name("unbroken"), narrow[0])
    np.testing.assert_array_equal(load(out).vectors, load(out.with_name("unbroken")).vectors)


def test_only_new_and_changed_pictures_are_encoded_again(photos, out, narrow):
    features(photos, out, narrow[0])
    assert features(photos, out, narrow[0])["encoded"] == 0
    picture(7).save(photos / "é1.png")
    picture(8).save(photos / "new.png")
    assert features(photos, out, narrow[0])["encoded"] == 2
    stored, encode = load(out), Encoder("resnet50", narrow[0])
    rows = stored.rows(["é0.png", "é1.png", "new.png"])
    np.testing.assert_array_equal(stored.vectors[rows], [encode(picture(seed)) for seed in (0, 7, 8)])


def test_a_name_must_agree_with_the_folder_that_was_encoded(photos, out, narrow):
    for source in (photos, photos / "é0.png"):
        out.unlink(missing_ok=True)
        features(source, out, narrow[0])
        assert load(out).rows([f"home/{photos.name}/é0.png"]) >= 0
        with pytest.raises(InputError, match=f"'dogs/é0.png' would get .* from '{photos.name}'"):
            load(out).rows(["dogs/é0.png"])


def test_earlier_features_are_not_lost(photos, out, narrow):
    features(photos, out, narrow[0])
    before = out.read_bytes()
    with pytest.raises(InputError, match="holds features from resnet50:"):
        features(photos, out, narrow[1])
    with pytest.raises(InputError, match="would lose 2 of its pictures"):
        features(photos / "é0.png", out, narrow[0])
    assert out.read_bytes() == before


def test_other_files_are_left_alone(photos, out, narrow):
    journal = out.with_name(f"{out.name}.partial")
    with closing(sqlite3.connect(journal)) as database:
        database.execute("CREATE TABLE marks (student)")
    notes = out.with_name("notes.partial")
    notes.write_text("my notes, which are no database")
    picture = photos / "é0.png"
    for target, victim in [(picture, picture), (narrow[1], narrow[1]), (out, journal), (notes.with_suffix(""), notes)]:
        before = victim.read_bytes()
        with pytest.raises(InputError, match=victim.name):
            features(photos, target, narrow[0])
        assert victim.read_bytes() == before
    with pytest.raises(InputError, match="it is a folder"):
        features(photos, photos, narrow[0])
    with pytest.raises(InputError, match="notes.partial is a file"):
        features(photos, notes / "out", narrow[0])


def test_a_second_job_on_one_file_is_refused(photos, out, narrow):
    with open_journal(out.with_name(f"{out.name}.partial"), "resnet50:0") as journal:
        journal.commit()
        with pytest.raises(InputError, match="another `features` job"):
            features(photos, out, narrow[0])


def test_a_failed_save_keeps_the_work(photos, out, narrow, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("data.features.save_file", disk_full)
        with pytest.raises(InputError, match="No space left"):
            features(photos, out, narrow[0])
    report = features(photos, out, narrow[0])
    assert (report["pictures"], report["encoded"]) == (3, 0)


def test_no_readable_picture_is_an_error(tmp_path, out, narrow):
    (tmp_path / "table.csv").write_text("question,answer")
    with pytest.raises(InputError, match="none of the pictures"):
        features(tmp_path / "table.csv", out, narrow[0])
    assert list(tmp_path.iterdir()) == [tmp_path / "table.csv"]
