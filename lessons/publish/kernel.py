"""Run a notebook in a process of its own."""

import asyncio
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode


def _let_ctrl_c_through(notebook: NotebookNode) -> None:
    """nbclient would catch it and end only the kernel, which looks like a crash of the notebook."""
    if os.name == "posix":  # on Windows it catches no signals
        asyncio.get_running_loop().remove_signal_handler(signal.SIGINT)


def execute(
    notebook: NotebookNode, seconds: float = 600, allow_errors: bool = False, files: Mapping[str, str] | None = None
) -> None:
    """Fill in the outputs, in a new folder that holds only `files`. The time limit is for all the cells together."""
    # With no folders to search, the only kernel is the running Python, whatever else the user has installed.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    deadline = None

    def time_left(_: NotebookNode) -> float:
        nonlocal deadline
        deadline = deadline or time.monotonic() + seconds  # the clock starts at the first cell
        return max(deadline - time.monotonic(), 0.001)

    client = NotebookClient(
        notebook,
        manager,
        timeout_func=time_left,
        allow_errors=allow_errors,
        record_timing=False,
        coalesce_streams=True,
        store_widget_state=False,
        shutdown_kernel="immediate",
        on_notebook_start=_let_ctrl_c_through,
    )
    client.log.disabled = True  # it would repeat what its exceptions say
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        work, settings = Path(scratch, "work"), Path(scratch, "settings")
        work.mkdir()
        for name, text in (files or {}).items():
            (work / name).write_text(text, "utf-8")
        env = {**os.environ, "IPYTHONDIR": str(settings), "MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        client.execute(cleanup_kc=True, cwd=str(work), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
