import csv
import io
import math
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import data.writing
from data import table
from data.errors import InputError
from data.examples import Question
from data.table import cells
from data.table.columns import Layout
from data.writing import unescaped
from tests.data.samples import TABLE, refused, save, save_workbook

ROWS = [["A gem", "good"], ["Dull; slow, too", "bad"], ["Un café", "good"], ['He said "no"', "NA"], ["好", "007"]]


def as_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def read(folder, text):
    return table.read(save(folder / "reviews.csv", text))


def load(folder, text):
    return table.load(save(folder / "reviews.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        as_csv([[" Text ", "LABEL"], [], ["", " "], *ROWS], delimiter=";"),
        as_csv([["question", "answer"], *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL),
        as_csv([["", "label", "text", ""], *([i, a, q, ""] for i, (q, a) in enumerate(ROWS))]),
        "My reviews, 2024\n\n" + TABLE,
        as_csv([["text", "label"], *([*row, ""] for row in ROWS)]),
        as_csv([["text", "label"], *([*row, "", " "] for row in ROWS)], delimiter=";"),
        "sep=,\n" + TABLE + "question,answer\n",
        "\ufeff"
        + as_csv([["text", "label"], *ROWS[:2]])
        + '\ufeff"Text","Label"\r\n'
        + as_csv(ROWS[2:]),  # two, joined
        TABLE.replace("question,answer", "question, answer, image").replace(",good", ", good "),
    ],
)
def test_ways_to_save_a_table(text, tmp_path):
    assert read(tmp_path, text).questions == [Question(question, answer, "reviews") for question, answer in ROWS]


@given(st.lists(st.text("ab,;\t\"'\n é\u2028=").map(lambda s: f"{s}x".strip()), min_size=1), st.sampled_from(",;\t"))
def test_any_text_reads_back(tmp_path_factory, texts, delimiter):
    text = as_csv([["text", "label"], *([text, "a"] for text in texts)], delimiter=delimiter)
    try:
        assert [q.text for q in read(tmp_path_factory.getbasetemp(), text).questions] == list(map(unescaped, texts))
    except InputError as error:  # "a<tab>b<newline>c" between quotes could as well be two rows
        assert "looks like a row" in str(error) and any(delimiter in text.partition("\n")[0] for text in texts)


def test_a_new_table_needs_no_answers(tmp_path):
    new = read(tmp_path, 'Text\nslow, but good\n"fine, really"\n')
    assert [(q.text, q.answer) for q in new.questions] == [("slow, but good", ""), ("fine, really", "")]
    with refused("reviews.csv", "answer or label"):
        table.load(new.path)


def test_images_and_splits(tmp_path):
    task = load(tmp_path, "text,label,image,split\na,x,pics\\a.jpg,Train\nb,y,,dev\n,x,c.png,test\n")
    assert (task.name, task.train) == ("reviews", [Question("a", "x", "reviews", "pics/a.jpg")])
    assert (task.validation[0].image, task.test[0].image) == (None, "c.png")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,x\nb,y\n", "no header"),
        ("text,label\n", "no rows"),
        ("label,text,notes\nx,a,\ny,b,\nx,Slow, but good,\n", "line 4: 4 cells"),
        ("text,question,label\na,b,x\n", "columns 1 and 2"),
        ('text,label\n"two\nlines",x\nslow, but good,x\n', "line 4: 3 cells"),
        ('text,label\na,x\n"open,x\nb,y\n', "line 3: a quotation mark"),
        ("text,label\na,x\n\nb\n", "line 4: the answer is empty"),
        ("text,label\n,x\n", "line 2: the question is empty"),
        ("text,label\na,Good\nb,good\n", "line 3: the answers 'Good' and 'good'"),
        ("text,label\na,ｘ\nb,x\n", "line 3: the answers"),
        ("text,label,split\na,x,train\nb,y,\n", "line 3: the split is ''"),
        ("text,label,split\na,x,later\n", "line 2: the split is 'later'"),
        ('text\tlabel\n"Lovely.\t1\nDull.\t0\nSo I said."\t0\n', "line 2: a quotation mark joins"),
        ('text,label\na,1\n"Lovely, so.,1\nDull.,0\nSo I said.",0\n', "line 3: a quotation mark joins"),
        ('label;text\n0;a\n1;"Lovely.\n0;So I said."\n', "line 3: a quotation mark joins"),
        ('text,label\na,"x\nb,y"\nc,z\n', "line 2: a quotation mark joins"),
        ('text\tlabel\n"two\nlines"\tx\n"Heat" is dull\ty\n', "line 4: a quotation mark is unmatched"),
        ("text,label,notes\nFine,pos\nSlow, but good,pos\n", "line 3: 3 cells where most rows have 2"),
        ("text,label,notes\nFine,neg\n1,000 laughs,pos\n", "line 3: 3 cells where most rows have 2"),
        ("label,text,notes\npos,Fine\npos,Slow, but good\n", "line 3: 3 cells where most rows have 2"),
        ("text,label,notes\na,pos,\nb,pos,seen\nSlow, but good,pos\n", "line 4: no other row has the label 'but good'"),
        ("text,label\na,1\nb,1.0\n", "line 3: the answers '1' and '1.0'"),
        ("text,label\na,x\nb,x\u200b\n", "line 3: the answers"),
        ("text,label\na,x\nb,#N/A\n", "line 3: the answer is #N/A"),
        ("review,comment,label\na,b,x\n", "--text-column"),
        ("review,sentiment,category\na,b,x\n", "--label-column"),
    ],
)
def test_what_is_ambiguous_is_refused(text, cause, tmp_path):
    with refused("reviews.csv", cause):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('text\tlabel\n"Heat" is dull.\t0\n', [('"Heat" is dull.', "0")]),
        ('text\tlabel\n"Lovely.\t1\nDull.\t0\n', [('"Lovely.', "1"), ("Dull.", "0")]),
        ('text\tlabel\n"Two\nlines"\t1\n', [("Two\nlines", "1")]),
        ('text,label\n"Well, yes\nand, no",1\n', [("Well, yes\nand, no", "1")]),
        ("text,label,notes\na,x\nb,y\nc,x,seen twice\n", [("a", "x"), ("b", "y"), ("c", "x")]),
        ('text,label,notes\na,x\n"b",z,seen\n', [("a", "x"), ("b", "z")]),
        ("text,label,guess\na,x,x\nb,x,x\nc,y,x\n", [("a", "x"), ("b", "x"), ("c", "y")]),
        ("text,label,id\na,2,0\nb,2,1\nc,x,2\nd,y,3\ne,z,4\n", list(zip("abcde", "22xyz"))),
        ("text\tlabel\tnotes\na\tx\t\nb\ty\tseen\nc\tx\t\n", [("a", "x"), ("b", "y"), ("c", "x")]),
        ("sentence,label\nWhy?,question\n", [("Why?", "question")]),
        ("Review\nid,Review Text,Sentiment\n7,a,x\n", [("a", "x")]),
        ("review,text,sentiment,label\na,b,c,d\n", [("b", "d")]),
    ],
)
def test_what_is_not_ambiguous_is_read(text, rows, tmp_path):
    assert [(q.text, q.answer) for q in read(tmp_path, text).questions] == rows


def test_cells_that_moved_are_noticed_in_a_workbook_too(tmp_path):
    rows = [["text", "label"], ["a", "pos"], ["b", "pos"], ["Slow", " but good", "pos"]]
    with refused("a.xlsx: row 4", "seem to have moved"):
        table.read(save_workbook(tmp_path / "a.xlsx", S=rows))


def test_flags_name_any_columns_and_number_those_of_a_table_with_no_header(tmp_path):
    path = save(tmp_path / "a.csv", "Stars;label;Body;Part\n5;x;a, b;train\n1;y;c;dev\n")
    task = table.load(path, Layout({"text": "body", "label": "stars", "split": "part"}))
    assert (task.train, task.validation) == ([Question("a, b", "5", "a")], [Question("c", "1", "a")])
    with refused("no column 'mark', which --label-column names", "['Stars', 'label'"):
        table.read(path, Layout({"text": "body", "label": "mark"}))
    bare = Layout({"text": "2", "label": "1"}, header=False)
    found = table.read(save(path, 'ham\t"Ok, see you\nspam\tWin, now\n'), bare)
    assert found.questions == [Question('"Ok, see you', "ham", "a"), Question("Win, now", "spam", "a")]
    with refused("leave out --no-header"):
        table.read(save(path, TABLE), bare)


def test_predictions_keep_the_table_and_run_no_formula(tmp_path):
    new, out = read(tmp_path, 'text;@note\n=1+1;-2,5\n" +A1";-1+A1\nZoë\n'), tmp_path / "out.csv"
    table.write_predictions(new, ["-1", "=B2", "good"], [0.5, 1, 0.12345678], out)
    assert out.read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(out.read_text("utf-8-sig").splitlines())) == [
        ["text", "'@note", "prediction", "probability"],
        ["'=1+1", "-2,5", "-1", "0.5000"],
        ["' +A1", "'-1+A1", "'=B2", "1.0000"],
        ["Zoë", "", "good", "0.1235"],
    ]


def test_predictions_never_replace_their_table(tmp_path):
    new = read(tmp_path, "text\na\n")
    for out, cause in ((new.path, "of their own"), (tmp_path / "absent" / "out.csv", "cannot be written")):
        with refused(out, cause):
            table.write_predictions(new, ["x"], [1], out)
    assert new.path.read_text() == "text\na\n"


def test_predictions_replace_only_earlier_predictions(tmp_path):
    new, training = read(tmp_path, "text\na\n"), save(tmp_path / "training.csv", TABLE)
    with refused(training, "not a table of predictions"):
        table.write_predictions(new, ["x"], [1], training)
    assert training.read_text("utf-8") == TABLE
    for earlier in ("", "text;prediction;probability\r\n", None):
        out = tmp_path / "out.csv" if earlier is None else save(tmp_path / "out.csv", earlier)
        table.write_predictions(new, ["x"], [1], out)
        assert table.read(out).rows == [["a", "x", "1.0000"]]


def test_a_column_that_was_added_to_the_predictions_by_hand_is_kept(tmp_path):
    new, edited = read(tmp_path, "text\na\n"), "text,prediction,probability,checked\na,x,1,yes\n"
    table.write_predictions(new, ["y"], [1], save(tmp_path / "out.csv", edited))
    assert (tmp_path / "out.old-1.csv").read_text() == edited


def test_a_table_of_predictions_gives_back_the_same_questions(tmp_path):
    new = read(tmp_path, "text,label,image\n@ada hi,+,-1.png\n=1,-,\n'tis,-1,\n'-5,=,\n")
    table.write_predictions(new, "abcd", [1] * 4, tmp_path / "out.csv")
    again = [(q.text, q.answer, q.image) for q in table.read(tmp_path / "out.csv").questions]
    assert again == [("@ada hi", "+", "-1.png"), ("=1", "-", None), ("'tis", "-1", None), ("'-5", "=", None)]
    assert table.read(tmp_path / "out.csv", Layout(literal=True)).questions[0].text == "'@ada hi"


def test_a_literal_layout_looks_for_no_damage(tmp_path):
    path = save(tmp_path / "a.tsv", 'text\tlabel\n"Lovely.\t1\nSo I said."\t0\nb\t0.0\n')
    assert [q.answer for q in table.load(path, Layout(literal=True)).train] == ["0", "0.0"]


def test_any_table_gives_its_header_and_rows(tmp_path):
    path = save(tmp_path / "a.csv", "Class of May, 2024\nName;Id\nAda;007\n\nname;id\nBob\n")
    found = cells.read(path, lambda row: len({"name", "id"} & set(cells.plain(row))), "names")
    assert (found.header, found.rows) == (["Name", "Id"], [(3, ["Ada", "007"]), (6, ["Bob", ""])])
    with refused("a.csv: starts 'Class of May, 2024', and has no header with marks"):
        cells.read(path, lambda row: 0, "marks")


def test_a_full_disk_leaves_the_earlier_predictions(tmp_path, monkeypatch):
    new, out = read(tmp_path, "text\na\n"), tmp_path / "out.csv"
    table.write_predictions(new, ["old"], [1], out)
    monkeypatch.setattr("os.fsync", Mock(side_effect=OSError(28, "No space left on device")))
    with refused("No space"):
        table.write_predictions(new, ["new"], [1], out)
    assert table.read(out).rows[0][1] == "old" and len(list(tmp_path.iterdir())) == 2


@given(st.lists(st.text("=+-@＝ \t\r\n,;\"'$\\1aé"), min_size=1))
def test_a_written_cell_is_its_text_and_never_a_formula(cells):
    [written] = csv.reader(io.StringIO(data.writing.as_csv([cells]).decode("utf-8-sig"), newline=""))
    for cell, found in zip(cells, written, strict=True):
        assert found in (cell, f"'{cell}")
        if found.lstrip().startswith(tuple("=+-@＝")):
            assert math.isfinite(float(found.replace(",", ".")))  # only a number may keep its sign
