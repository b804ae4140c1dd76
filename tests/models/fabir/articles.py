"""`python -m tests.models.fabir.articles DEV OUT` writes a SQuAD file in which each whole article is one passage."""

import json
import sys
from pathlib import Path

from data.files import read_json


def write_articles(source, out, every=1):
    """`every` keeps only each n-th paragraph's questions."""
    articles = []
    for article in read_json(source)["data"]:
        text, questions = "", []
        for number, paragraph in enumerate(article["paragraphs"]):
            for question in paragraph["qas"] if number % every == 0 else []:
                answers = [one | {"answer_start": len(text) + one["answer_start"]} for one in question["answers"]]
                questions.append(question | {"answers": answers})
            text += paragraph["context"] + "\n\n"
        articles.append({"paragraphs": [{"context": text, "qas": questions}]})
    out.write_text(json.dumps({"data": articles}), "utf-8")
    return out


if __name__ == "__main__":
    write_articles(*map(Path, sys.argv[1:]))
