"""A team's answer, and how it is shown in a terminal and in a notebook."""

import html
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    answer: str
    probability: float
    attention: list[float]  # one weight for each unit; they sum to 1
    unknown_words: list[str]

    def __str__(self) -> str:
        return self._text(bar="#")

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text(bar='█'))}</pre>"  # inside <pre>, a $ does not start a formula

    def _text(self, bar: str) -> str:
        lines = [f"{self.answer}  (probability {self.probability:.1%})"]
        lines += [f"  unit {i:<2} {a:6.1%}  {bar * round(30 * a)}" for i, a in enumerate(self.attention, 1)]
        if self.unknown_words:
            more = " ..." if len(self.unknown_words) > 10 else ""
            lines.append(f"Words that the run has not seen: {' '.join(self.unknown_words[:10])}{more}")
        return "\n".join(lines)
