"""The lines BEGIN SOLUTION and END SOLUTION, which let one source give the student's code and the solved code."""

import re

_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)\n *# END SOLUTION$", re.MULTILINE | re.DOTALL)


def fill_in(code: str, solved: bool) -> str:
    """Replace each marked block by the solution inside it, or by a place for the student to write."""
    return _SOLUTION.sub(r"\2" if solved else _blank, code)


def _blank(solution: re.Match) -> str:
    indent = solution[1]
    return f"{indent}raise NotImplementedError  # replace this line with yours" if indent else "# Your code goes here."
