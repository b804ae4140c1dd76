"""What all readers promise: the clean file's result however it was saved, or one line that names the file."""

import gzip
import itertools
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import babi, glove, squad, sst, table, vqa
from data.errors import InputError
from tests.data import samples
from tests.data.samples import refused, save, save_zip


def load_glove(path):
    words, vectors = glove.load(path)
    return words, vectors.tolist()


# Each reader's files by name. One that takes a single file is given that file, and the others their folder.
READERS = {
    "sst": (sst.load, dict.fromkeys(["train.txt", "dev.txt", "test.txt"], samples.TREES)),
    "vqa": (vqa.load, samples.vqa_texts()),
    "babi": (lambda path: babi.load(path, [1]), dict.fromkeys(["qa1_a_train.txt", "qa1_a_test.txt"], samples.STORIES)),
    "squad": (squad.load, {"dev.json": samples.squad_text()}),
    "predictions": (squad.load_predictions, {"predictions.json": samples.PREDICTIONS}),
    "glove": (load_glove, {"vectors.txt": samples.GLOVE}),
    "table": (lambda path: table.load(path), {"reviews.csv": samples.TABLE}),
}
# Other forms, each for the reader above with which its name begins.
OTHER_FORMS = {
    "sst 2": dict.fromkeys(["train.tsv", "dev.tsv"], 'label\tsentence\n1\tun café\n0\t" dull\n1\tfine\n'),
    "squad lines": {"dev.jsonl": samples.SQUAD_LINES},
    "glove with a header": {"vectors.vec": f"4 3\n{samples.GLOVE}"},
    "table of lines": {"reviews.jsonl": '{"text": "Un café", "label": 1}\n{"text": "dull", "label": 0}\n'},
}
PAIRS = list(itertools.permutations(READERS, 2))
READERS |= {name: (READERS[name.split()[0]][0], texts) for name, texts in OTHER_FORMS.items()}
every_reader = pytest.mark.parametrize("reader", READERS)


def write(reader, folder, change=str, suffix=""):
    paths = [save(folder / (name + suffix), change(text)) for name, text in READERS[reader][1].items()]
    return paths[0] if len(paths) == 1 else folder


def load(reader, *args):
    return READERS[reader][0](write(reader, *args))


@every_reader
@pytest.mark.parametrize(
    ("change", "suffix"),
    [
        pytest.param(lambda text: text.replace("\n", "\r\n"), "", id="windows"),
        pytest.param(lambda text: text.replace("\n", "\r"), "", id="old-mac"),
        pytest.param(lambda text: "\ufeff" + text, "", id="byte-order-mark"),
        pytest.param(lambda text: "\n" + text.replace("\n", "\n \n"), "", id="blank-lines"),
        pytest.param(str.rstrip, "", id="no-last-line-end"),
        pytest.param(lambda text: gzip.compress(text.encode()), ".gz", id="gzip"),
    ],
)
def test_other_ways_to_save_give_the_same(reader, change, suffix, tmp_path):
    assert load(reader, tmp_path / "mes données [1]", change, suffix) == load(reader, tmp_path / "clean")


@every_reader
@pytest.mark.parametrize(
    ("change", "suffix", "cause"),
    [
        (lambda text: "", "", "empty"),
        (lambda text: "\ufeff \n", "", "empty"),
        (lambda text: text.encode("utf-16"), "", "UTF-8"),
        (lambda text: text.encode("cp1252", "replace"), "", "UTF-8"),
        (lambda text: gzip.compress(text.encode())[:-12], ".gz", "cut off"),
        (str, ".gz", "not the archive"),
    ],
)
def test_unreadable_files_are_refused(reader, change, suffix, cause, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    with refused(folder, cause):
        load(reader, folder, change, suffix)


@every_reader
def test_a_path_may_be_a_string(reader, tmp_path):
    assert READERS[reader][0](str(write(reader, tmp_path))) == load(reader, tmp_path)


@every_reader
def test_a_cut_off_file_is_refused(reader, tmp_path):
    with refused(tmp_path):
        load(reader, tmp_path, lambda text: text.encode()[:-6])


@every_reader
def test_a_missing_path_and_an_empty_folder_are_refused(reader, tmp_path):
    with refused(tmp_path / "absent", "no such"):
        READERS[reader][0](tmp_path / "absent")
    with refused(tmp_path):
        READERS[reader][0](tmp_path)


@pytest.mark.parametrize(("reader", "other"), PAIRS)
def test_another_readers_file_is_refused(reader, other, tmp_path):
    texts = READERS[other][1]
    with refused(tmp_path):
        READERS[reader][0](write(other, tmp_path / "as it is"))
    with refused(tmp_path):
        READERS[reader][0](save_zip(tmp_path / "zipped.zip", texts))
    with refused(tmp_path):
        load(reader, tmp_path / "renamed", lambda _: next(iter(texts.values())))


@every_reader
@given(st.floats(0, 1), st.integers(0, 6), st.text('()[]{}",;:\t\n\\ 019.e-n\u2028é', max_size=4) | st.text(max_size=4))
def test_a_damaged_file_is_read_or_refused(reader, tmp_path_factory, where, removed, inserted):
    def damage(text):
        at = int(where * len(text))
        return text[:at] + inserted + text[at + removed :]

    with suppress(InputError):
        assert load(reader, tmp_path_factory.getbasetemp() / f"damaged-{reader}", damage)


@every_reader
@given(st.text() | st.binary())
def test_any_content_is_read_or_refused(reader, tmp_path_factory, content):
    with suppress(InputError):
        assert load(reader, tmp_path_factory.getbasetemp() / f"any-{reader}", lambda _: content)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(st.text(max_size=2), values, max_size=2),
    max_leaves=3,
)


@pytest.mark.parametrize("reader", ["vqa", "squad", "predictions"])
@given(st.data())
def test_any_value_in_any_json_field_is_read_or_refused(reader, tmp_path_factory, data):
    def altered(value):
        if not (value and isinstance(value, list | dict)) or data.draw(st.integers(0, 7)) == 7:
            return data.draw(JSON)
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = altered(value[key])
        return value

    folder = tmp_path_factory.getbasetemp() / f"altered-{reader}"
    path = write(reader, folder)
    name, text = data.draw(st.sampled_from(list(READERS[reader][1].items())))
    save(folder / name, json.dumps(altered(json.loads(text))))
    with suppress(InputError):
        assert READERS[reader][0](path)


@pytest.mark.parametrize("reader", ["sst", "babi"])
def test_joined_files_with_byte_order_marks(reader, tmp_path):
    assert load(reader, tmp_path / "a", lambda text: f"\ufeff{text}" * 2) == load(reader, tmp_path, lambda t: t * 2)
