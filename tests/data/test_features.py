from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from data.errors import InputError
from data.features import Features, load, save


def features(*names):
    vectors = np.arange(len(names) * 2048, dtype=np.float32).reshape(-1, 2048)
    return Features(list(names), vectors, "resnet50:0123456789abcdef", list(range(len(names))))


@pytest.fixture
def path(tmp_path):
    save(tmp_path / "mes données.safetensors", features("a/été.jpg", "猫.png"))
    return tmp_path / "mes données.safetensors"


def test_a_saved_file_and_one_of_version_1_read_back(path):
    wanted = features("a/été.jpg", "猫.png")
    for file in (path, Path(__file__).with_name("features-v1.safetensors")):
        got = load(file)
        assert (got.names, got.encoder, got.checksums) == (wanted.names, wanted.encoder, wanted.checksums)
        np.testing.assert_array_equal(got.vectors, wanted.vectors)
        np.testing.assert_array_equal(load_file(file)["features"], wanted.vectors)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("val2014/COCO_42.jpg", 0),
        ("COCO_42.jpg", 0),
        ("/home/me/coco/val2014/COCO_42.jpg", 0),
        ("C:\\coco\\Val2014\\coco_42.JPG", 0),
        ("./val2014/COCO_42.jpg", 0),
        ("train2014/COCO_42.jpg", -1),
        ("42.jpg", -1),
        ("cats/1.jpg", 1),
        ("photos/pets/dogs/1.jpg", 2),
        ("birds/1.jpg", -1),
        ("\u00e9.jpg", 3),
        ("2.jpg", 4),
        ("photos/old/2.jpg", 5),
        ("A.jpg", 7),
        (None, -1),
        ("", -1),
        ("/", -1),
    ],
)
def test_a_picture_is_found_by_the_end_of_its_path(name, row):
    stored = ["val2014/COCO_42.jpg", "pets/cats/1.jpg", "pets/dogs/1.jpg", "e\u0301.jpg", "2.jpg", "old/2.jpg"]
    assert features(*stored, "a.jpg", "A.jpg").rows([name]).tolist() == [row]


def test_a_stored_name_is_only_ever_text(path):
    """Not a path to open: a stranger's file may name anything."""
    save(path, features("../../secret.png", str(path)))
    assert load(path).rows(["secret.png", str(path)]).tolist() == [0, 1] and list(path.parent.iterdir()) == [path]


def test_an_ambiguous_name_is_refused():
    with pytest.raises(InputError, match="'1.jpg' could be 'cats/1.jpg' or 'dogs/1.jpg'"):
        features("cats/1.jpg", "dogs/1.jpg").rows(["1.jpg"])
    with pytest.raises(InputError, match="could be 'a.jpg' or 'A.jpg'"):
        features("a.jpg", "A.jpg").rows(["photos/a.jpg"])


@pytest.mark.parametrize(
    "names",
    [
        ["cats/1.jpg", "dogs/1.jpg"],
        ["cats/1", "1.jpg", "C:\\dogs\\1.JPG"],
        ["train/cats/1.jpg", "cats/1.jpg", "test/cats/1.jpg"],
        ["cats/1.jpg", "dogs/2.jpg"],
        ["dogs/1.jpg"],
        ["cats/dogs/1"],
    ],
)
def test_the_pictures_of_another_folder_do_not_get_these_features(names, path):
    save(str(path), replace(features("1.jpg", "2.jpg"), folders=["cats", "cats"]))
    with pytest.raises(InputError, match="run `features` on a folder that holds all"):
        load(str(path)).rows(names)


def test_each_picture_of_folders_that_were_encoded_together_keeps_its_own():
    stored = replace(features("1.jpg", "2.jpg"), folders=["Cats", "dogs"])
    assert stored.rows(["cats/1.jpg", "pets/cats/1.jpg", "1", "../dogs/2.jpg", "../2.jpg"]).tolist() == [0, 0, 0, 1, 1]
    with pytest.raises(InputError, match="'dogs/1.jpg' would get .* from 'Cats'; .* write '1.jpg' in the table"):
        stored.rows(["dogs/1.jpg"])


def test_a_zip_that_holds_a_folder_of_its_own_name_may_be_unpacked_anywhere():
    assert replace(features("val/1.jpg"), folders=["val"]).rows(["coco/val/1.jpg"]).tolist() == [0]


def test_an_old_file_and_an_old_run_take_any_folder():
    assert load(Path(__file__).with_name("features-v1.safetensors")).rows(["copy/猫.png"]).tolist() == [1]
    of_old_run = replace(features("1.jpg"), folders=["cats"], checks_folders=False)
    assert of_old_run.rows(["cats/1.jpg", "dogs/1.jpg"]).tolist() == [0, 0]


def test_no_names_give_rows_that_can_index():
    stored = features("a.jpg")
    assert stored.vectors[stored.rows([])].shape == (0, 2048)


@pytest.mark.parametrize(
    ("metadata", "vectors", "cause"),
    [
        ({"version": "2"}, np.zeros(3), "format 2 is newer"),
        ({"format": "pt"}, np.zeros(3), "another program"),
        ({"names": "[1, 2]"}, np.zeros((2, 2048), np.float32), "not text"),
        ({"names": "[" * 10**5}, np.zeros((2, 2048), np.float32), "not a whole features file"),
        ({"names": f'["{"a/" * 10**4}", "b"]'}, np.zeros((2, 2048), np.float32), "more than 4,096 characters"),
        ({"checksums": '"ab"'}, np.zeros((2, 2048), np.float32), "checksums are not numbers"),
        ({"names": "["}, np.zeros((2, 2048), np.float32), "not a whole features file"),
        ({}, np.zeros((3, 2048), np.float32), "each of its 2 names"),
        ({}, np.zeros((2, 2048), np.int32), "each of its 2 names"),
        ({}, np.full((2, 2048), np.nan, np.float32), "not finite"),
    ],
)
def test_other_contents_are_refused(path, metadata, vectors, cause):
    with safe_open(path, framework="numpy") as file:
        metadata = file.metadata() | metadata
    save_file({"features": vectors}, path, metadata)
    with pytest.raises(InputError, match=f"données.safetensors: .*{cause}"):
        load(path)


def test_other_files_are_refused(path):
    whole = path.read_bytes()
    for content in (b"", b"question,answer\n", whole[:-4], whole + b"more"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="données.safetensors: not a whole features file"):
            load(path)
    with pytest.raises(InputError, match="no such file"):
        load(path.parent)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def disk_full(arrays, draft, metadata):
        draft.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("data.features.save_file", disk_full)
    with pytest.raises(InputError, match="données.safetensors: .*No space left"):
        save(path, features("new.jpg"))
    assert load(path).names == ["a/été.jpg", "猫.png"]
    assert list(path.parent.iterdir()) == [path]


def test_the_file_can_be_shared_like_any_other(path):
    path.with_name("other").touch()
    assert path.stat().st_mode == path.with_name("other").stat().st_mode
