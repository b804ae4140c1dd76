"""The same table, SQuAD file or word vectors, in each form that people publish."""

import datetime
import json
import re
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest

from data import glove, squad, sst, table
from data.errors import InputError
from data.examples import Question
from data.table.columns import Layout
from tests.data.samples import GLOVE, refused, save, save_jsonl, save_parquet, save_workbook, save_zip, squad_text

ROWS = [["A gem", 1], ["Dull; slow,\ntoo", 0], ["Un café\u2028", 1.0], ['"Heat" is dull', "NA"], [1984, "007"]]
READ = [("A gem", "1"), ("Dull; slow,\ntoo", "0"), ("Un café", "1"), ('"Heat" is dull', "NA"), ("1984", "007")]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
CLASSES = {"info": {"features": {"label": {"names": ["negative", "positive"], "_type": "ClassLabel"}}}}


def pairs(path, **layout):
    return [(q.text, q.answer) for q in table.read(path, Layout(**layout)).questions]


@pytest.mark.parametrize(
    "write",
    [
        lambda path: save_workbook(path / "a.xlsx", Sheet=[["text", "label"], *ROWS]),
        lambda path: save_workbook(path / "misnamed.csv", Sheet=[["text", "label"], *ROWS]),
        lambda path: save_workbook(
            path / "a.xlsx",
            About=[["Collected in May"]],
            Data=[["Review"], [], [None, " Review ", "Sentiment"], *([None, *row, "a note"] for row in ROWS), [" "]],
        ),
        lambda path: save_jsonl(path / "a.jsonl", RECORDS),
        lambda path: save_jsonl(path / "a.txt", [{"tags": [1], **record} for record in RECORDS[:2]] + RECORDS[2:]),
        lambda path: save(path / "a.json", json.dumps(RECORDS, indent=1)),
        lambda path: save_parquet(path / "a", [{"text": text, "label": label, "x": b"1"} for text, label in READ]),
    ],
)
def test_each_form_of_a_table_gives_the_same_rows(write, tmp_path):
    assert pairs(write(tmp_path)) == READ


def test_a_workbooks_values_are_read_as_they_are_shown(tmp_path):
    rows = [["text", "label"], ["a_x000D_\nb", True], ["c", datetime.datetime(2024, 5, 1)], ["d", 2.5]]
    assert pairs(save_workbook(tmp_path / "a.xlsx", S=rows)) == [("a\r\nb", "TRUE"), ("c", "2024-05-01"), ("d", "2.5")]


def test_a_workbook_that_records_too_few_rows_is_read_whole(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", S=[["text", "label"], *ROWS])
    assert pairs(edited(path, b'ref="A1:B6"', b'ref="A1:B2"')) == READ


def edited(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert any(old in part for part in parts.values())
    return save_zip(path, {name: part.replace(old, new) for name, part in parts.items()})


@pytest.mark.parametrize("value", [b"<v></v>", b"<v>0</v>"])  # as openpyxl and XlsxWriter save a formula
def test_a_formula_needs_its_saved_value_only_in_a_column_that_is_used(value, tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", S=[["text", "label", "note"], ["a", 1, "=A2"]])
    path = edited(path, re.search(rb"<v ?/>|<v></v>", zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml"))[0], value)
    assert pairs(path) == [("a", "1")]
    for role in ("text", "label"):
        with refused("a.xlsx: row 2: 'note' holds a formula with no saved value"):
            pairs(path, named={role: "note"})
    edited(edited(path, b'<c r="C2"', b'<c r="C2" t="str"'), value, b"<v>saved</v>")
    assert pairs(path, named={"text": "note"}) == [("saved", "1")]
    assert pairs(edited(path, b"<v>saved</v>", b"<v></v>"), named={"label": "note"}) == [("a", "")]


def test_a_cell_in_the_last_column_costs_no_memory(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", S=[["text", "label"], *[["a", 1]] * 1000, {"A": "b", "XFD": "stray"}])
    tracemalloc.start()
    count, peak = len(pairs(path)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1001 and peak < 5e6


def test_a_strict_workbook_is_named(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", S=[["text", "label"], *ROWS])
    edited(path, b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml")
    with refused("a.xlsx: is a Strict Open XML workbook", "save it as"):
        table.read(path)


def test_times_that_python_cannot_hold_do_not_damage_a_parquet_file(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    kinds = [arrow.timestamp("ns"), arrow.timestamp("ns", "UTC"), arrow.time64("ns"), arrow.duration("ns")]
    columns = {str(kind): arrow.array([1], kind) for kind in kinds} | {"far": arrow.array([10**8], arrow.date32())}
    columns["many"] = arrow.array([[1]], arrow.list_(kinds[0]))
    parquet.write_table(arrow.table({"text": ["a"], "label": [1]} | columns), tmp_path / "a.parquet")
    assert pairs(tmp_path / "a.parquet") == [("a", "1")]


def test_one_of_several_sheets_is_chosen_and_a_hidden_one_does_not_count(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", May=[["text", "label"], ["a", 1]], June=[["text", "label"], ["b"]])
    with refused(path, "['May', 'June']", "--sheet"):
        table.read(path)
    with refused("no sheet 'July'"):
        pairs(path, sheet="July")
    with refused("a.xlsx: sheet 'June': row 2: the answer is empty"):
        table.load(path, Layout(sheet="june"))
    book = openpyxl.load_workbook(path)
    book["June"].sheet_state = "hidden"
    book.save(path)
    assert pairs(path) == [("a", "1")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"text": "a", "label": 1}\n\n{"text": "b"}\n', "line 3: the answer is empty"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b", "label": 0\n{"text": "c"}', "line 2: is not JSON"),
        ("a.jsonl", '{"text": "a", "label": 1}\n["b", 0]\n', "line 2: expected a JSON object"),
        ("a.jsonl", '{"text": "a", "label": [1, 2]}\n', "line 1: 'label' holds a list"),
        ("a.jsonl", '{"text": "a", "label": 1, "label": 0}\n', "line 1: is not JSON, or is cut off (an object has two"),
        ("a.json", '[{"text": "a", "label": 1}, {"label": 0}]', "record 2: the question is empty"),
        ("a.json", '{"body": "a", "label": 1}', "--text-column NAME; its columns are ['body', 'label']"),
        ("a.json", "[]", "has no rows"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as .xlsx"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(name, content, cause, tmp_path):
    with refused(name, cause):
        table.load(save(tmp_path / name, content))


@pytest.mark.parametrize("form", ["xlsx", "parquet"])
def test_a_binary_file_that_is_cut_off_or_given_as_text_is_named(form, tmp_path):
    path = tmp_path / f"a.{form}"
    save_workbook(path, S=[["text"], ["a"]]) if form == "xlsx" else save_parquet(path, [{"text": "a"}])
    with refused(path, "workbook" if form == "xlsx" else "is a Parquet file", "text is needed"):
        glove.load(path)
    with refused(path, "cut off"):
        table.read(save(path, path.read_bytes()[:-30]))


def test_without_its_library_parquet_is_named_with_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for read in (table.read, squad.load):
        with refused("a.parquet: is a Parquet file", "pip install pyarrow"):
            read(save(tmp_path / "a.parquet", b"PAR1\x15\x04"))


def test_without_its_library_a_workbook_is_named_with_what_to_install(tmp_path, monkeypatch):
    path = save_workbook(tmp_path / "a.xlsx", S=ROWS)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with refused("a.xlsx: is a workbook", "pip install openpyxl"):
        table.read(path)


def test_a_small_parquet_file_cannot_unpack_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("data.files.check_size.__defaults__", (1,))
    with refused("limit of 1 MB"):
        table.read(save_parquet(tmp_path / "a.parquet", [{"text": "a" * 1000}] * 2000))


GLUE = {
    "SST-2/train.tsv": "sentence\tlabel\na gem \t1\n`` dull '' , slow \t0\n",
    "SST-2/dev.tsv": "sentence\tlabel\nit 's fine . \t1\n",
    "SST-2/test.tsv": "index\tsentence\n0\tuneasy .\n",
    "SST-2/original/README.txt": "The treebank's first form.",
}


def glue_folder(folder):
    return [save(folder / name, text) for name, text in GLUE.items()][0].parent


def hugging_face_folder(folder):
    parts = {"train": [("a gem ", 1), ("`` dull '' , slow ", 0)], "validation": [("it 's fine . ", 1)]}
    for part, rows in (parts | {"test": [("uneasy .", -1)]}).items():
        records = [{"idx": i, "sentence": text, "label": label} for i, (text, label) in enumerate(rows)]
        save_parquet(folder / "data" / f"{part}-00000-of-00001.parquet", records, huggingface=json.dumps(CLASSES))
    return folder


@pytest.mark.parametrize("write", [glue_folder, hugging_face_folder, lambda f: save_zip(f / "SST-2.zip", GLUE)])
def test_sst_2_as_glue_and_hugging_face_lay_it_out(write, tmp_path):
    task = sst.load(write(tmp_path))
    assert [(q.text, q.answer) for q in task.train] == [("a gem", "positive"), ("`` dull '' , slow", "negative")]
    assert (task.name, task.validation, task.test) == ("sst", [Question("it 's fine .", "positive", "sentiment")], [])


def test_another_label_in_sst_2_is_named_with_its_line(tmp_path):
    with refused("dev.tsv: line 3", "'4'"):
        sst.load(save_zip(tmp_path / "a.zip", GLUE | {"SST-2/dev.tsv": "sentence\tlabel\na\t1\nb\t4\n"}))


def test_hugging_faces_classes_have_their_names_and_a_hidden_one_is_no_label(tmp_path):
    records = [{"text": "a", "label": label} for label in (1, 0, -1)]
    path = save_parquet(tmp_path / "a.parquet", records, huggingface=json.dumps(CLASSES))
    assert [answer for _, answer in pairs(path)] == ["positive", "negative", ""]


FLAT = [
    {"id": id, "title": "", "context": "Met Zoë.", "question": question}
    | {"answers": {"text": ["Zoë", "Met Zoë"], "answer_start": [4, 0]}}
    for id, question in (("q1", "Who?"), ("q2", "Whom?"))
]


@pytest.mark.parametrize(
    "write",
    [
        save_jsonl,
        save_parquet,
        lambda path, records: save(path, json.dumps(records)),
        lambda path, records: save(path, json.dumps({"data": records})),
    ],
)
def test_squad_as_hugging_face_lays_it_out(write, tmp_path):
    assert squad.load(write(tmp_path / "flat", FLAT)) == squad.load(save(tmp_path / "a.json", squad_text()))


def test_an_id_may_be_a_number_and_a_start_may_have_a_point(tmp_path):
    _, second = squad.load(save(tmp_path / "a.json", squad_text(id=7, answers=[{"text": "Zoë", "answer_start": 4.0}])))
    assert (second.id, second.passage[second.answer_start :]) == ("7", "Zoë.")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"answers": {"text": [], "answer_start": []}}, "SQuAD 2.0"),
        ({"answers": {"text": ["a", "b"], "answer_start": [0]}}, "2 answers, but 1"),
        ({"id": "q1"}, "repeated"),
        ({"context": None}, "'context'"),
    ],
)
def test_a_bad_line_of_squad_is_named(changes, cause, tmp_path):
    with refused("a.jsonl: line 2", cause):
        squad.load(save_jsonl(tmp_path / "a.jsonl", [FLAT[0], FLAT[1] | changes]))


@pytest.mark.parametrize("only", [None, {"café"}])
def test_word2vec_and_fasttext_give_what_glove_does(only, tmp_path):
    words, vectors = glove.load(save(tmp_path / "glove.txt", GLOVE), only)
    fasttext = "4 3\n" + GLOVE.replace("\n", " \n")
    for path in (save(tmp_path / "w2v.txt", f"4 3\n{GLOVE}"), save_zip(tmp_path / "a.vec.zip", {"a.vec": fasttext})):
        assert glove.load(path, only)[0] == words
        np.testing.assert_array_equal(glove.load(path, only)[1], vectors, strict=True)


def test_two_numbers_are_no_header_where_vectors_have_one_number(tmp_path):
    assert glove.load(save(tmp_path / "a.txt", "7 1\nthe 2\n"))[0] == ["7", "the"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.vec", f"5 3\n{GLOVE}", "says 5 words of 3 numbers, but it has 4 of 3"),
        ("a.vec", f"4 300\n{GLOVE}", "says 4 words of 300 numbers, but it has 4 of 3"),
        ("a.bin", b"1 2\nthe \xcd\xcc\x8c\x3f\xcd\xcc\x0c\xc0\n", "use their text form"),
    ],
)
def test_vectors_that_differ_from_their_header_or_are_binary_are_refused(name, content, cause, tmp_path):
    with refused(name, cause):
        glove.load(save(tmp_path / name, content))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_label_that_is_spelled_like_a_column_does_not_make_its_row_the_header(tmp_path, name):
    rows = [["body", "type"], ["Great app", "praise"], ["How do I log in", "question"], ["Too slow", "complaint"]]
    text = "\n\n".join(map(",".join, rows))
    path = save(tmp_path / name, text) if name == "a.csv" else save_workbook(tmp_path / name, Sheet=rows)
    with pytest.raises(InputError, match="has no header with a column such as text"):
        table.read(path)
    assert pairs(path, named={"text": "body", "label": "type"}) == list(map(tuple, rows[1:]))


def test_a_title_may_stand_above_a_table_without_labels(tmp_path):
    assert pairs(save(tmp_path / "a.csv", "Reviews of May,\nid,text\n1,A gem\n")) == [("A gem", "")]
    assert pairs(save(tmp_path / "b.csv", "Reviews, May\nid,text\n1,A gem\n"), named={"text": "text"}) == [
        ("A gem", "")
    ]


def test_a_label_with_a_full_stop_is_not_a_new_class(tmp_path):
    with pytest.raises(InputError, match=r"line 4: the answers 'good' and 'good\.' are one label"):
        table.load(save(tmp_path / "a.csv", "text,label\na,good\nb,bad\nc,good.\nd,good.\n"))


def test_json_lines_under_a_comment_are_refused_as_json(tmp_path):
    with pytest.raises(InputError, match="line 1: is not JSON"):
        table.read(save(tmp_path / "a.jsonl", '// exported\n{"text": "A gem", "label": 1}\n'))
