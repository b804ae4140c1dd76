import os
import signal
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

from models.training import loop, plain, threads
from models.training.step import take_step, workers_for
from tests.models.commands import checkpoints
from tests.models.training.test_loop import folder_of, regression
from tests.models.training.test_plain import both_models, both_recipes, new_job, weights

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems use only threads")


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 3)


def children():
    return set(psutil.Process().children())


def stateless(**options):
    return replace(regression(dropout=0.3, **options), is_stateless=True, smallest_share=1)


@both_models
@both_recipes
def test_processes_give_exactly_what_threads_give(model, preset, tmp_path):
    on_threads, job = (replace(new_job(model, preset, tmp_path, dropout=0.5), smallest_share=2) for _ in range(2))
    before = children()
    with workers_for(job) as workers:
        # The steps are far apart, so that the team's dropout rate changes between them.
        for step, (_, batch) in zip([0, 1, 1000], plain.all_batches(job)):
            assert take_step(job, batch, step, [], workers=workers) == take_step(on_threads, batch, step, [])
        assert [child.status() != psutil.STATUS_ZOMBIE for child in children() - before] == [True, True]
    assert np.array_equal(weights(job), weights(on_threads))
    assert children() == before


@pytest.mark.parametrize(("is_stateless", "calls"), [(True, 40), (False, 120)])
def test_only_a_stateless_job_leaves_this_process(is_stateless, calls, tmp_path):
    job, here = replace(stateless(), is_stateless=is_stateless), []
    loop.train(replace(job, loss=lambda *arguments: here.append(1) or job.loss(*arguments)), folder_of(tmp_path))
    assert len(here) == calls


def test_a_worker_that_is_killed_changes_nothing(tmp_path):
    loop.train(stateless(), folder_of(tmp_path / "whole"))
    job, before = stateless(), children()
    job.rate = lambda step, checks: (step == 12 and (children() - before).pop().kill()) or 0.05
    loop.train(job, folder_of(tmp_path / "killed"))
    assert checkpoints(tmp_path / "killed") == checkpoints(tmp_path / "whole")


def test_an_error_in_a_workers_shard_is_raised():
    job = stateless()
    with workers_for(job) as workers, pytest.raises(ValueError, match="one is 99"):
        take_step(job, np.array([1, 2, 99]), 0, [], workers=workers)


def test_workers_end_when_their_parent_is_killed(tmp_path):
    if not (parent := os.fork()):
        try:
            workers = workers_for(stateless())
            workers.prepare(2)
            (tmp_path / "ids").write_text(" ".join(str(child.pid) for child in children()))
        finally:
            os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(parent, 0)
    ids = list(map(int, (tmp_path / "ids").read_text().split()))

    def running():
        return [p for p in psutil.process_iter(["status"]) if p.pid in ids and p.info["status"] != "zombie"]

    deadline = time.monotonic() + 10
    while running() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(ids) == 2 and not running()
