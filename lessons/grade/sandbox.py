"""Start a runner in a new folder, send it requests, and stop it at a limit. Nothing that it replies is trusted."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from data.errors import InputError
from lessons.exercise.plain import decode
from lessons.grade import confinement

_TICK = 0.05  # seconds between two looks at the runner
_SECONDS_TO_START = 120
_LONGEST_REPLY = 20 * 10**6  # bytes


class Limits(NamedTuple):
    seconds: float  # for one pass over a notebook
    megabytes: float
    confined: bool
    cancelled: threading.Event  # set when the teacher presses Ctrl-C

    def share(self, parts: int) -> float:
        return max(self.seconds / parts, min(self.seconds, 2))


class Failed(Exception):
    """A request raised this error. The runner goes on."""


class Stopped(Exception):
    """The runner cannot go on. The message is "timed out", "out of memory" or "crashed"."""


class Sandbox:
    def __init__(self, process: subprocess.Popen, limits: Limits) -> None:
        self.process, self.limits, self.courier = process, limits, ThreadPoolExecutor(1)
        self.seconds, self.deadline = 0.0, float(_SECONDS_TO_START)  # the time that it has used, and may use
        self.family = {psutil.Process(process.pid)}
        self.cpu, self.looked = 0.0, time.monotonic()

    def ask(self, function: Any, *arguments: Any) -> Any:
        """Call function(names, *arguments) in the runner. Code only goes in: what comes out is plain data."""
        import cloudpickle  # it sends a function without the rest of its file, which may hold a solution

        request = base64.b64encode(cloudpickle.dumps((function, arguments))) + b"\n"
        reply, asked = self.courier.submit(self._exchange, request), time.monotonic()
        while not wait([reply], max(0, self.looked + _TICK - time.monotonic())).done:
            self._look(time.monotonic() - max(asked, self.looked))
        try:
            result, error = decode({"list": json.loads(reply.result())})
        except Exception:
            is_too_long = not reply.exception() and len(reply.result()) >= _LONGEST_REPLY
            raise Stopped("out of memory" if is_too_long else "crashed") from None
        if error:
            raise Failed(f"{error!s:.300}")
        return result

    def _exchange(self, request: bytes) -> bytes:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(request)
        self.process.stdin.flush()
        return self.process.stdout.readline(_LONGEST_REPLY)

    def _look(self, waited: float) -> None:
        cpu, memory, wants_a_core = 0.0, 0, False
        for member in self._members():
            with suppress(psutil.Error), member.oneshot():
                cpu, memory = cpu + sum(member.cpu_times()[:4]), memory + member.memory_info().rss
                wants_a_core |= sys.platform == "linux" and member.status() == psutil.STATUS_RUNNING
        # Waiting for a busy computer is not the student's fault. Only Linux tells that apart from sleeping.
        self.seconds += min(waited, max(cpu - self.cpu, waited / 50)) if wants_a_core else waited
        self.cpu, self.looked = cpu, time.monotonic()
        if self.limits.cancelled.is_set():
            raise KeyboardInterrupt
        if self.process.poll() is not None:
            raise Stopped("crashed")
        if memory > self.limits.megabytes * 10**6:
            raise Stopped("out of memory")
        if self.seconds > self.deadline:
            raise Stopped("timed out")

    def _members(self) -> set[psutil.Process]:
        """The runner and all that it has started. Without confinement, a process may leave its parent."""
        with suppress(psutil.Error):
            self.family.update(psutil.Process(self.process.pid).children(recursive=True))
        self.family = {member for member in self.family if member.is_running()}
        return self.family

    def end(self) -> str:
        """End every process. Return the last line of what kept the runner from starting, if anything did."""
        for member in sorted(self._members(), key=lambda member: member.pid == self.process.pid):
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                if member.pid == self.process.pid and self.limits.confined:
                    self.process.wait(1)  # bubblewrap ends by itself, once nothing is left inside
                member.kill()
        with suppress(OSError, AttributeError):  # Windows has no groups of processes
            os.killpg(self.process.pid, 9)
        self.courier.shutdown()
        with suppress(OSError, ValueError):
            return self.process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
        return ""


@contextmanager
def opened(cells: list[str], beside: dict[str, Path], limits: Limits) -> Iterator[Sandbox]:
    """`beside` has the student's other files, by their names in the working folder."""
    with ExitStack() as stack:
        # Not a TemporaryDirectory: to clean up, that changes permissions, and may follow a link that the notebook made.
        scratch = Path(tempfile.mkdtemp(prefix="grade-")).resolve()
        stack.callback(_remove, scratch)
        (work := scratch / "work").mkdir()
        for name, path in beside.items():
            with suppress(OSError):  # such as a name that this system does not allow
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, work / name)
        words, environment = confinement.command(scratch, limits.confined)
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        box = Sandbox(subprocess.Popen(words, cwd=work, env=environment, start_new_session=True, **pipes), limits)
        stack.callback(box.end)
        try:
            box.ask("start", cells)
        except (Failed, Stopped) as cause:
            raise InputError(f"Python could not start: {box.end() or cause}") from None
        box.seconds = 0
        yield box


def _remove(folder: Path) -> None:
    with suppress(RecursionError):  # a notebook may have made thousands of folders inside each other
        shutil.rmtree(folder, ignore_errors=True)


def prove(limits: Limits, private: list[Path]) -> None:
    """Refuse, unless confined code is kept from the teacher's files and the network, and cannot change the course."""
    for path in filter(confinement.can_read, private):
        raise InputError(f"{path}: lies among the files of Python or the course, which students' code can read")

    def reach(_: Any, outside: str, course: str) -> tuple[bool, bool, int]:
        return Path(outside).exists(), os.access(course, os.W_OK), Path("/proc/self/ns/net").stat().st_ino

    try:
        with tempfile.NamedTemporaryFile() as outside, opened([], {}, limits._replace(megabytes=1000)) as box:
            inside, ours = box.ask(reach, outside.name, __file__), reach(None, outside.name, __file__)
        if any(inside[:2]) or inside[2] == ours[2]:
            raise InputError("it does not keep code inside")
    except (InputError, OSError, Failed, Stopped) as cause:
        raise InputError(
            f"students' code cannot be confined with bubblewrap here ({cause}); install bubblewrap, use WSL or a Linux"
            " machine, or pass --unconfined for work that you trust"
        ) from None
