"""Under a real mpiexec."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from models.training import mpi, threads
from models.training.group import ALONE
from models.training.state import State
from tests.models.commands import losses, refusal, result, start, tiny

under_mpi = pytest.mark.skipif(
    not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")) and not os.environ.get("REQUIRE_MPI"),
    reason="needs mpiexec and mpi4py",
)


@pytest.fixture(autouse=True)
def open_mpi_in_a_container(monkeypatch):
    """Open MPI refuses to run as root, or with more processes than cores, unless told."""
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")


def together(count, model, *words):
    process = start(model, *words, "--json", launcher=["mpiexec", "-n", str(count)])
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err


@pytest.mark.parametrize(
    "variables", [{}, {"PMI_RANK": "0", "PMI_SIZE": "1"}, {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}]
)
def test_one_process_is_a_group_without_mpi4py(variables, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert mpi.join() == (ALONE, 0)


def test_tasks_of_srun_without_mpi_are_refused(monkeypatch, tmp_path):
    for name, value in {"SLURM_STEP_NUM_TASKS": "8", "SLURM_NTASKS": "8", "SLURM_PROCID": "3"}.items():
        monkeypatch.setenv(name, value)
    assert "give srun the option --mpi" in refusal("ateam", "train", "--out", tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_each_worker_limits_blas_for_itself(monkeypatch):
    """With MKL or OpenMP, a limit holds only in the thread that sets it."""
    limited, all_three = set(), threading.Barrier(3, timeout=60)
    blas = SimpleNamespace(limit=lambda limits: limited.add((threading.get_ident(), limits)) or nullcontext())
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    monkeypatch.setattr(threads, "cores", lambda: 3)
    monkeypatch.setattr(threads, "_POOL", ThreadPoolExecutor(2, initializer=threads._POOL._initializer))
    assert set(threads.spread(lambda _: (all_three.wait(), (threading.get_ident(), 1))[1], range(3))) == limited


def test_the_limits_on_threads_hold_for_a_blas_that_cannot_be_seen(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(threads, "_limit", 8)
    monkeypatch.setattr("os.cpu_count", lambda: 6)
    for name in threads._VARIABLES:
        monkeypatch.delenv(name, raising=False)
    assert threads.cores() == 6
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    assert threads.cores() == 4
    threads.limit(3)
    assert threads.cores() == 3


def test_without_mpi_nothing_imports_it(tmp_path):
    script = (
        "import sys; from tests.models.commands import result; result(*sys.argv[1:]); print('mpi4py' in sys.modules)"
    )
    words = map(str, ["ateam", *tiny("ateam", tmp_path), "--max-steps", 1, "--out", tmp_path / "run"])
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", script, *words], cwd=root, text=True).strip() == "False"


@pytest.mark.slow
@under_mpi
@pytest.mark.parametrize("model", ["ateam", "fabir"])
@pytest.mark.parametrize("preset", ["default", "fast"])
def test_several_processes_follow_one_and_a_run_resumes_with_another_number(model, preset, tmp_path):
    # Batches of 7, 7, 6 and of 3, 3, 2: uneven shares, and for FABIR a process with none. Both tables go by rows.
    # Sums in another order can move a value across a ReLU's kink, and then two runs part. With this seed none does.
    flags = ["--preset", preset, "--dropout", 0, "--epochs", 3, "--seed", 1]
    train = [*tiny(model, tmp_path), *flags, "--resume", "--out"]
    alone = result(model, *train, tmp_path / "one", "--max-steps", 9)
    for count, steps in ((2, 4), (3, 9)):
        status, out, err = together(count, model, *train, tmp_path / "several", "--max-steps", steps)
        assert status == 0, err
        assert json.loads(out)["steps"] == steps and err.count("Device: cpu") == 1  # one process printed
    assert json.loads(out).keys() == alone.keys()
    np.testing.assert_allclose(losses(tmp_path / "several"), losses(tmp_path / "one"), rtol=1e-3)


@pytest.mark.slow
@under_mpi
def test_a_mistake_is_told_once(tmp_path):
    status, _, err = together(2, "ateam", "train", "--csv", tmp_path / "missing.csv", "--out", tmp_path / "run")
    assert status != 0 and err.count("missing.csv") == 1 and "Traceback" not in err


@pytest.mark.slow
@under_mpi
@pytest.mark.skipif(not Path("/proc").is_dir(), reason="finds the processes through /proc")
@pytest.mark.parametrize("kind", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_the_end_of_one_process_ends_all_and_the_checkpoint_is_whole(tmp_path, kind):
    out = tmp_path / "run"
    train = [*tiny("ateam", tmp_path), "--epochs", 1e6, "--out", out]
    with start("ateam", *train, launcher=["mpiexec", "-n", "2"]) as launcher:
        try:
            while launcher.poll() is None and not (out / "latest.safetensors").exists():
                time.sleep(0.05)
            assert launcher.poll() is None, launcher.stderr.read()
            [follower] = [pid for pid, environment in processes_of(out) if b"_RANK=1\0" in environment]
            os.kill(follower, kind)
            launcher.communicate(timeout=60)
        finally:
            launcher.kill()
    assert launcher.returncode != 0
    assert State.from_bytes((out / "latest.safetensors").read_bytes()).step >= 3


def processes_of(folder):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(folder) in (process / "cmdline").read_bytes():
                yield int(process.name), (process / "environ").read_bytes()
        except OSError:
            continue  # it has ended meanwhile
