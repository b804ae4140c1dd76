"""Redraw the pictures and rewrite the tables of results.md, from lessons/measured/figures.json.

In that page, the comment `<!-- tables.NAME -->` stands before the table that this function makes.
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

from lessons.measured import pictures, tables

DOCS = Path(__file__).parent
PAGE = DOCS / "results.md"
TABLE = re.compile(r"(<!-- tables\.(\w+) -->\n\n)(?:\|.*\n)*")
PICTURES = {
    "teams.png": pictures.draw_teams,
    "ablations.png": pictures.draw_ablations,
    "f1-by-time.png": pictures.draw_f1_by_time,
}


def with_new_tables(text: str) -> str:
    return TABLE.sub(lambda found: f"{found[1]}{getattr(tables, found[2])()}\n", text)


if __name__ == "__main__":
    PAGE.write_text(with_new_tables(PAGE.read_text("utf-8")), "utf-8", newline="\n")
    for name, draw in PICTURES.items():
        draw()
        plt.savefig(DOCS / name, dpi=110)
