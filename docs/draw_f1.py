"""Draw f1-by-time.png from the table of results.md. Run it from this folder."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROW = r"(?m)^\| `(fast|default)` \| [\d.]+ \| ([\d.]+) \| [\d.]+ \| \**([\d.]+)"  # the preset, the minutes and F1
rows = re.findall(ROW, Path("results.md").read_text("utf-8"))

figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
for preset, label in {"fast": "--preset fast", "default": "the default recipe (on a CPU half as fast)"}.items():
    points = [(float(minutes), float(f1)) for name, minutes, f1 in rows if name == preset]
    axes.plot(*zip(*points), "o-", label=label)
    for minutes, f1 in points:
        axes.annotate(f"{f1:.1f}", (minutes, f1), (7, -8), textcoords="offset points")
for f1, epochs in ((77.6, 54), (75.6, 18)):
    axes.axhline(f1, color="0.5", linestyle=":")
    axes.annotate(f"published: {f1} after {epochs} epochs", (0, f1), (4, 3), textcoords="offset points", size=8)
axes.set(xlabel="minutes of CPU time, on one core; each point is a whole run", ylabel="F1 on SQuAD dev")
axes.set(xlim=(0, 1.1 * axes.get_xlim()[1]), ylim=(axes.get_ylim()[0] - 2, 81), title="FABIR")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(loc="center right", fontsize=9)
figure.savefig("f1-by-time.png", dpi=110)
