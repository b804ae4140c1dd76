import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import nn
from nn import backend
from tests.benchmarks.launches import counting

_OPEN_GPU, _HAS_GPU = backend._open_gpu, backend._has_gpu

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_xdist_setupnodes():
    """Each core runs tests of its own, so more threads would only wait for each other. `-n 0` leaves the threads on."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets beside the checkout. Tests that need it skip where it is absent."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data in ../shared/data")
    return folder


@pytest.fixture(autouse=True, scope="session")
def only_local_downloads():
    """A test that tries to download an official file fails, before it opens any connection."""
    if not find_spec("pooch"):  # as on a bare machine with a GPU
        yield
        return
    import pooch

    def retrieve(url, *arguments, real=pooch.retrieve, **options):
        if not url.startswith("http://127.0.0.1:"):
            pytest.fail(f"it began to download {url}")
        return real(url, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooch, "retrieve", retrieve)
        yield


@pytest.fixture(autouse=True, scope="session")
def _hidden_gpu():
    """On a machine with a GPU, `--device auto` would take it. Only the tests that ask for a GPU may see one."""

    def none(index):
        raise RuntimeError("the tests hide it")

    with suppress(RuntimeError):
        nn.use("cuda")  # CUDA reads the variable once, so the variable will reach only the processes that tests start
    nn.use("cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "_open_gpu", none)
        patch.setattr(backend, "_has_gpu", lambda: False)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture
def _visible_gpu(monkeypatch):
    monkeypatch.setattr(backend, "_open_gpu", _OPEN_GPU)
    monkeypatch.setattr(backend, "_has_gpu", _HAS_GPU)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


@pytest.fixture
def no_pictures(monkeypatch):
    """Rendering a run's pictures takes longer than training a tiny one."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)


@pytest.fixture(params=[pytest.param("cupy", marks=pytest.mark.gpu)])
def gpu(_visible_gpu):
    """Runs a test with CuPy as the current device: on a GPU, or under tests/cuda-on-cpu/run. Gives "cuda"."""
    yield from _on_the_gpu()


@pytest.fixture(params=["cpu", pytest.param("cupy", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test on the CPU, and then with CuPy. Gives the current device's name, "cpu" or "cuda"."""
    if request.param == "cpu":
        yield nn.use("cpu")
    else:
        request.getfixturevalue("_visible_gpu")
        yield from _on_the_gpu()


def _on_the_gpu():
    try:
        nn.use("cuda")
    except RuntimeError as reason:
        (pytest.fail if "CUDA_ON_CPU_SITE" in os.environ else pytest.skip)(str(reason))
    yield "cuda"
    nn.use("cpu")


@pytest.fixture
def calls(gpu):
    """`with calls() as counted:` counts the "calls", "uploads" and "waits" of a block. Only the simulator can."""
    pytest.importorskip("cuda_on_cpu")
    return counting
