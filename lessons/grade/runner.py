"""The program in the sandbox. It holds a notebook's names, and answers the grader's requests one at a time.

A request is a line with a function and its arguments. The reply is a line of JSON: what it returned, and its error.
"""

import __future__

import base64
import builtins
import json
import linecache
import os
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import cloudpickle

from lessons.exercise.errors import in_words
from lessons.exercise.plain import encode
from lessons.exercise.running import Names

_LARGEST_FILE = 100 * 10**6  # bytes


class Shell:
    """What get_ipython() returns. It runs and writes Python files, and ignores all other commands, such as !pip."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def run_line_magic(self, magic: str, line: str) -> None:
        if magic == "run":
            exec(compile(Path(line.split()[-1]).read_bytes(), line.split()[-1], "exec"), self.names)

    def run_cell_magic(self, magic: str, line: str, cell: str) -> None:
        if magic == "writefile":
            with Path(Path(line.split()[-1]).name).open("a" if "-a" in line.split() else "w", encoding="utf-8") as file:
                file.write(cell)

    def __getattr__(self, name: str) -> Callable:
        return lambda *_, **__: None


def start(names: Names, cells: list[str]) -> None:
    """Provide what Jupyter does."""
    vars(builtins).update(get_ipython=lambda: Shell(names), display=lambda *_, **__: None)
    for number, text in enumerate(cells, 1):  # so that a verdict can show the student's line
        linecache.cache[f"code cell {number}"] = len(text), None, text.splitlines(keepends=True), ""
    sys.path.append(str(Path.cwd()))  # last, so that a student's random.py hides nothing
    with suppress(ImportError, ValueError):  # Windows has no such limits, and ours may be lower already
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))


def run(names: Names, cell: int, line: int, code: str) -> None:
    later = __future__.annotations.compiler_flag  # type hints are not evaluated
    exec(compile("\n" * (line - 1) + code, f"code cell {cell}", "exec", later), names)


def listen(pipe: BinaryIO, requests: queue.SimpleQueue) -> None:
    """The pipe closes when the grader ends, even if it is killed. Then this program ends too."""
    for line in pipe:
        requests.put(line)
    if sys.platform != "win32":
        os.killpg(0, 9)
    os._exit(0)


def main() -> None:
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(os.fdopen(os.dup(0), "rb"), requests), daemon=True).start()
    replies, pid = os.fdopen(os.dup(1), "w"), os.getpid()
    for stream in (0, 1, 2):  # so no amount of output costs memory, and input() fails at once
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    notebook = sys.modules["__main__"] = ModuleType("__main__")
    while request := requests.get():
        sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115  a cell may close it
        try:
            function, arguments = cloudpickle.loads(base64.b64decode(request))
            function = globals()[function] if isinstance(function, str) else function  # "start" or "run"
            reply = json.dumps([encode(function(vars(notebook), *arguments)), ""])
        except BaseException as error:  # exit() too
            reply = json.dumps([None, in_words(error)])
        if os.getpid() != pid:  # the notebook has forked
            os._exit(0)
        replies.write(reply + "\n")
        replies.flush()


if __name__ == "__main__":
    this_module = sys.modules[__name__]  # it must live on when the notebook takes its name
    main()
