"""The loop of models/training/plain.py, with checkpoints: it can be stopped at any moment, and resumed."""

import json
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any

import numpy as np
from tqdm import tqdm

import nn
from data.errors import InputError
from models.training import plain
from models.training.group import ALONE, Group
from models.training.plain import Check, Job
from models.training.progress import say
from models.training.run import BEST, LATEST, METRICS, Run, reading
from models.training.state import State, to_bytes
from models.training.step import take_step, workers_for
from nn import backend

READ_EVERY = 10  # steps from one reading of the loss to the next; each makes the host wait for a GPU
SAVE_EVERY = 60  # seconds


def train(
    job: Job,
    run: Run,
    resume: bool = False,
    max_steps: int | None = None,
    notes: Sequence[str] = (),
    group: Group = ALONE,
) -> None:
    """Train, from the run's checkpoint if it has one. Stopping early changes no later step.

    The notes are printed only when training can start, so that an error is the only line printed.
    """
    group.add_up(np.zeros(1))  # Wait for all. A slow process would take rank 0's new folder for an old run.
    with run.writing(resume) if group.rank == 0 else nullcontext():
        state = _restore(job, run, group)
        if state.step > job.steps:
            raise InputError(f"{run.folder}: has taken {state.step:,} steps, and these --epochs give {job.steps:,}")
        if group.rank == 0:
            run.describe()
        last = min(job.steps, max_steps or job.steps)
        start = f"Device: {backend.current_device()}. At step {state.step:,} of {job.steps:,} in {run.folder}"
        say("\n".join([*notes, start]))
        if state.step > last:
            say(f"The flags stop at step {last:,}, but training cannot be undone: the report describes the longer run.")
        if state.step < last:
            with np.errstate(all="ignore"), _stop_signals() as signals:  # an overflow shows in the loss
                _steps(job, run, state, last, signals, group)
        elif group.rank == 0:
            _repair_best(job, run, state)


def _steps(job: Job, run: Run, state: State, last: int, signals: list[int], group: Group) -> None:
    unread: list[Any] = []
    saved_at = time.monotonic()
    job.model.train()
    bar = tqdm(initial=state.step, total=last, unit="step", mininterval=2, smoothing=0.05)
    with bar, workers_for(job) as workers:
        for step, (epoch, batch) in zip(range(state.step, last), islice(plain.all_batches(job), state.step, None)):
            unread.append(take_step(job, batch, step, state.checks, group, workers))
            bar.update()
            done = step + 1
            if backend.current_device() == "cpu":  # where it costs no wait, and can still tell the cause
                _stop_for(plain.step_fault(job, float(unread[-1]), done), run)
            due = done % job.check_every == 0
            stopping = signals and group.size == 1  # several processes can agree to stop only when they all read
            if done % READ_EVERY and not due and done < last and not stopping:
                continue

            *losses, stop = group.add_up(np.array([*nn.xp.stack(unread).tolist(), len(signals)], float)).tolist()
            _stop_for(plain.step_fault(job, sum(losses), done), run)
            state.losses += losses
            unread.clear()
            bar.set_postfix(epoch=epoch, loss=f"{np.mean(state.losses[-50:]):.3f}", refresh=False)

            check = _evaluate(job, done, group) if due or done == last else None
            if check and due:  # An extra evaluation at an early stop must not change the learning rate.
                if run.is_best(check, state.checks):
                    state.best = job.model.state_dict()
                state.checks.append(check)
            stop = stop or (len(signals) > 0 and group.size == 1)  # a signal may have come during the evaluation
            if group.rank == 0 and (check or stop or time.monotonic() > saved_at + SAVE_EVERY):
                _save(job, run, state, time.monotonic() - saved_at, stopped_at=None if due else check)
                saved_at = time.monotonic()
                if check:
                    bar.write(f"step {done}, in epoch {epoch}: {check['summary']}", bar.fp)
            if stop:
                raise KeyboardInterrupt(f"saved at step {done}; to continue: train --out {run.folder} --resume")


def _evaluate(job: Job, step: int, group: Group) -> Check:
    check = {"step": step, **plain.evaluate(job)} if group.rank == 0 else {}
    return json.loads(group.from_rank_0(json.dumps(check).encode()))


def _save(job: Job, run: Run, state: State, seconds: float, stopped_at: Check | None) -> None:
    state.weights, state.optimizer = job.model.state_dict(), job.optimizer.state_dict()
    _stop_for(plain.state_fault(state.weights | state.optimizer, state.step), run)
    latest_is_best = not state.best or (stopped_at is not None and run.is_best(stopped_at, state.checks))
    metrics = {
        "steps": state.step,
        "seconds": round(run.metrics()["seconds"] + seconds, 1),
        "checks": [*state.checks, stopped_at] if stopped_at else state.checks,
        "losses": [round(loss, 4) for loss in state.losses],
    }
    # The checkpoint comes last. If it is not reached, a resumed run repeats these steps and writes all three again.
    run.write(BEST, to_bytes(state.weights if latest_is_best else state.best))
    run.write(METRICS, json.dumps(metrics).encode())
    run.write(LATEST, state.to_bytes())


def _restore(job: Job, run: Run, group: Group) -> State:
    path = run.folder / LATEST
    found = group.rank == 0 and path.exists()
    if group.rank == 0:
        got_further = run.metrics()["steps"] > job.check_every or (run.folder / "curves.png").exists()
        if got_further and not found:  # so it is not a first save that was cut off
            raise InputError(f"{path}: is missing, so this run can be used but not resumed")
    if not group.from_rank_0(b"found" if found else b""):
        return State({}, {})
    with reading(path):
        state = State.from_bytes(group.from_rank_0(path.read_bytes() if found else b""))
        job.model.load_state_dict(state.best or state.weights)  # only to see that it fits
        job.model.load_state_dict(state.weights)
        job.optimizer.load_state_dict(state.optimizer)
    return state


def _repair_best(job: Job, run: Run, state: State) -> None:
    """Write a lost or damaged best checkpoint again from the latest. With no step left, no later save would do it."""
    try:
        run.load_best(job.model)
    except InputError:
        stopped_well = any(c["step"] == state.step and run.is_best(c, state.checks) for c in run.metrics()["checks"])
        run.write(BEST, to_bytes(state.weights if stopped_well or not state.best else state.best))
        say(f"{run.folder / BEST} could not be read, and has been written again from {LATEST}.")
    job.model.load_state_dict(state.weights)


def _stop_for(fault: str, run: Run) -> None:
    if fault:
        kept = f"The last good checkpoint stays in {run.folder}" if run.has(LATEST) else "Nothing was saved"
        raise InputError(f"{fault}. {kept}")


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Record Ctrl-C, a closed terminal or a cluster's signal to end, so that the loop can stop between two steps."""
    received: list[int] = []
    stops = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks to ignore it
        stops.append(signal.SIGHUP)
    before = {kind: signal.signal(kind, lambda kind, _: received.append(kind)) for kind in stops}
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
