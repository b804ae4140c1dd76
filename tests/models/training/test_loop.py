import ast
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import nn
from data.errors import InputError
from models.training import loop, threads
from models.training.plain import Job
from models.training.run import Run
from models.training.state import State
from models.training.step import take_step
from tests.models.commands import checkpoints, losses, refusal, result, run, tiny

pytestmark = pytest.mark.usefixtures("no_pictures")
both_models = pytest.mark.parametrize("model", ["ateam", "fabir"])
both_recipes = pytest.mark.parametrize("preset", [[], ["--preset", "fast"]], ids=["default", "fast"])


def regression(scores=(), dropout=0.0, poisoned_step=None, steps=40):
    """A Job that is neither of the two models. Its evaluations give `scores` in turn."""
    nn.manual_seed(0)
    model = nn.Module()
    model.table, model.line = nn.Embedding(50, 3, sparse=True), nn.Linear(3, 1)
    scores = iter(scores)

    def loss(examples, step):
        y = model.line(nn.dropout(model.table(examples), dropout))
        return ((y - examples[:, None] / 50) ** 2).mean() * (np.nan if step == poisoned_step else 1)

    return Job(
        model,
        nn.Adam(model.parameters()),
        batches=lambda epoch: np.split(np.random.default_rng(epoch).permutation(50), 10),
        loss=loss,
        rate=lambda step, checks: 0.05,
        evaluate=lambda: {"score": next(scores, 0), "summary": ""},
        seed=0,
        steps=steps,
        check_every=10,
        smallest_share=2,
    )


def folder_of(path):
    return Run(path, "toy", {}, "", {})


def test_only_the_migration_names_a_model():
    for path in set(Path(loop.__file__).parent.glob("*.py")) - {Path(loop.__file__).with_name("migration.py")}:
        code = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        assert not [node for node in code if isinstance(node, ast.Constant) and node.value in ("ateam", "fabir")]


def test_the_best_checkpoint_is_that_of_the_best_score(tmp_path):
    at_20, whole = regression([1, 3]), regression([1, 3, 2, 2])
    loop.train(at_20, folder_of(tmp_path / "20"), max_steps=20)
    loop.train(whole, folder_of(tmp_path / "40"))
    assert not np.array_equal(whole.model.line.weight.data, at_20.model.line.weight.data)
    folder_of(tmp_path / "40").load_best(whole.model)
    assert np.array_equal(whole.model.line.weight.data, at_20.model.line.weight.data)


def test_keep_last_ignores_the_scores(tmp_path):
    job = regression([1, 3, 2, 2])
    loop.train(job, Run(tmp_path, "toy", {"keep": "last"}, "", {}))
    last = job.model.line.weight.numpy()
    folder_of(tmp_path).load_best(job.model)
    assert np.array_equal(job.model.line.weight.data, last)


def test_a_lucky_score_at_an_early_stop_leaves_no_trace(tmp_path):
    loop.train(regression([1, 2, 3, 4]), folder_of(tmp_path / "whole"))
    loop.train(regression([1, 99]), folder_of(tmp_path / "broken"), max_steps=13)
    loop.train(regression([2, 3, 4]), folder_of(tmp_path / "broken"), resume=True)
    assert checkpoints(tmp_path / "broken") == checkpoints(tmp_path / "whole")


def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match="loss is nan at step 26.*last good checkpoint stays"):
        loop.train(regression(poisoned_step=25), folder_of(tmp_path))
    state = State.from_bytes((tmp_path / "latest.safetensors").read_bytes())
    assert state.step == 20 and all(np.isfinite(x).all() for x in state.weights.values())


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_a_step_saves_after_that_step(tmp_path, kind):
    loop.train(regression(dropout=0.3), folder_of(tmp_path / "whole"))
    job = regression(dropout=0.3)
    job.rate = lambda step, checks: (step == 12 and signal.raise_signal(kind)) or 0.05
    with pytest.raises(KeyboardInterrupt, match="saved at step 13"):
        loop.train(job, folder_of(tmp_path / "broken"))
    loop.train(regression(dropout=0.3), folder_of(tmp_path / "broken"), resume=True)
    assert checkpoints(tmp_path / "broken") == checkpoints(tmp_path / "whole")


def test_a_signal_during_the_last_evaluation_is_not_lost(tmp_path):
    job = regression(steps=10)
    job.evaluate = lambda: signal.raise_signal(signal.SIGINT) or {"score": 0, "summary": ""}
    with pytest.raises(KeyboardInterrupt, match="saved at step 10"):
        loop.train(job, folder_of(tmp_path))


def weights_after_steps(monkeypatch, cores, dropout):
    monkeypatch.setattr(threads, "cores", lambda: cores)
    job, batch = regression(dropout=dropout), np.array([3, 3, 7, 1, 40, 7, 9])
    found = [float(take_step(job, batch, step, [])) for step in range(5)]
    return np.concatenate([found, *(p.data.ravel() for p in job.model.parameters())])


def test_threads_on_uneven_shares_take_the_step_of_one_thread(monkeypatch):
    one, three = (weights_after_steps(monkeypatch, cores, 0) for cores in (1, 3))
    np.testing.assert_allclose(three, one, rtol=1e-4, atol=1e-6)


def test_threads_give_the_same_bits_every_time(monkeypatch):
    assert len({weights_after_steps(monkeypatch, 3, 0.5).tobytes() for _ in range(10)}) == 1


def test_threads_see_no_grad_and_pass_errors_on(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 3)
    x = nn.Tensor([1.0], requires_grad=True)
    with threads.workers() as (count, spread):
        with nn.no_grad():
            assert count == 3 and not any(spread(lambda _: time.sleep(0.01) or (x * 2).requires_grad, range(6)))
        with pytest.raises(ZeroDivisionError):
            spread(lambda n: 1 / n, [3, 2, 0, 1])


@both_models
@both_recipes
def test_a_resumed_run_ends_on_the_same_bits(model, preset, tmp_path):
    train = [*tiny(model, tmp_path), *preset]
    whole = result(model, *train, "--epochs", 2, "--out", tmp_path / "whole")
    result(model, *train, "--epochs", 2, "--out", tmp_path / "broken", "--resume", "--max-steps", 2)
    assert len(losses(tmp_path / "broken")) == 2
    resumed = result(model, "train", "--out", tmp_path / "broken", "--resume")  # it knows its own settings
    assert checkpoints(tmp_path / "broken") == checkpoints(tmp_path / "whole")
    assert resumed["steps"] == whole["steps"] == (7 if preset and model == "fabir" else 6)  # stages end batches


def test_a_finished_run_is_reported_again_and_can_be_extended(tmp_path):
    train = [*tiny("ateam", tmp_path), "--out", tmp_path / "run", "--resume"]
    first = result("ateam", *train, "--epochs", 1)
    before = checkpoints(tmp_path / "run")
    assert result("ateam", *train) == first and checkpoints(tmp_path / "run") == before
    assert result("ateam", *train, "--epochs", 2)["steps"] == 6


def test_too_high_a_rate_ends_in_one_line(tmp_path):
    status, _, err = run("ateam", *tiny("ateam", tmp_path), "--lr", 1e38, "--out", tmp_path / "run")
    assert status == 1 and "Warning" not in err and "Traceback" not in err
    assert err.splitlines()[-1].startswith("error: the loss is") and "lower learning rate" in err


@both_models
@both_recipes
def test_a_step_on_a_gpu_reads_nothing_back(model, preset, tmp_path, calls, monkeypatch):
    def counting(*arguments):
        with calls() as counted:
            loss = take_step(*arguments)
        waits.append(counted["waits"])
        return loss

    waits = []
    monkeypatch.setattr(loop, "take_step", counting)
    result(model, *tiny(model, tmp_path), *preset, "--max-steps", 2, "--device", "cuda", "--out", tmp_path / "run")
    assert waits == [0, 0] and np.isfinite(losses(tmp_path / "run")).all()


@both_models
def test_a_gpu_follows_the_cpu_and_their_checkpoints_open_on_each_other(model, tmp_path, gpu):
    train = [*tiny(model, tmp_path), "--dropout", 0, "--resume"]
    result(model, *train, "--max-steps", 3, "--out", tmp_path / "cpu", "--device", "cpu")
    for steps, device in enumerate([gpu, "cpu", gpu], 1):
        result(model, *train, "--max-steps", steps, "--out", tmp_path / "mixed", "--device", device)
    np.testing.assert_allclose(losses(tmp_path / "mixed"), losses(tmp_path / "cpu"), rtol=2e-3)


def test_cuda_without_a_gpu_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "pip install" in refusal("ateam", "train", "--device", "cuda")
