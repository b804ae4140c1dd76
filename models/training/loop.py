"""The one training loop. It is given a Job, and never asks which model that holds."""

import json
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
from tqdm import tqdm

import nn
from data.errors import InputError
from models.training import parallel
from models.training.commands import say
from models.training.run import BEST, LATEST, Run, reading
from models.training.state import State, to_bytes
from models.training.step import Check, Job, take_step
from nn import backend

READ_EVERY = 10  # steps between looks at the loss; each look makes the host wait for a GPU
SAVE_EVERY = 60  # seconds
_STOPS = (signal.SIGINT, signal.SIGTERM)


def train(job: Job, run: Run, resume: bool = False, max_steps: int | None = None, notes: Sequence[str] = ()) -> None:
    """Go on from the run's checkpoint, if it has one. Stopping early changes no later step.

    The notes are shown once it is sure that training can start, so that a refusal stands alone.
    """
    parallel.wait_for_all()  # or a slow process would find the leader's new folder, and take it for an old run
    with run.writing(resume) if parallel.is_leader() else nullcontext():
        state = _restore(job, run)
        last = min(job.steps, max_steps or job.steps)
        start = f"Device: {backend.current_device()}. At step {state.step:,} of {job.steps:,} in {run.folder}"
        say("\n".join([*notes, start]))
        if state.step > last:
            say(f"The flags stop at step {last:,}, but training cannot be undone: the report is of the longer run.")
        if state.step < last:
            with np.errstate(all="ignore"), _stop_signals() as signals:  # an overflow shows in the loss
                _steps(job, run, state, last, signals)
        elif parallel.is_leader():
            _mend_best(job, run, state)


def _steps(job: Job, run: Run, state: State, last: int, signals: list[int]) -> None:
    batches = lru_cache(1)(job.batches)
    per_epoch = len(batches(0))
    unread: list[Any] = []
    saved_at = time.monotonic()
    quiet = not parallel.is_leader()
    job.model.train()
    with tqdm(initial=state.step, total=last, unit="step", mininterval=2, smoothing=0.05, disable=quiet) as bar:
        for step in range(state.step, last):
            epoch, place = divmod(step, per_epoch)
            unread.append(take_step(job, batches(epoch)[place], step, state.checks))
            bar.update()
            done = step + 1
            due = done % job.check_every == 0
            stopping = signals and parallel.is_alone()  # several processes can agree to stop only when they all read
            if done % READ_EVERY and not due and done < last and not stopping:
                continue

            *losses, stop = parallel.add_up(np.array([*nn.xp.stack(unread).tolist(), len(signals)], float)).tolist()
            if not np.isfinite(losses).all():
                raise _diverged(run, done)
            state.losses += losses
            unread.clear()
            bar.set_postfix(epoch=epoch + 1, loss=f"{np.mean(state.losses[-50:]):.3f}", refresh=False)

            check = _check(job, state) if due or done == last else None
            if check and due:  # one that only a stop called for must not steer the steps after it
                if _is_best(check, state.checks):
                    state.best = job.model.state_dict()
                state.checks.append(check)
            stop = stop or (len(signals) > 0 and parallel.is_alone())  # one may have come during the evaluation
            if not quiet and (check or stop or time.monotonic() > saved_at + SAVE_EVERY):
                _save(job, run, state, time.monotonic() - saved_at, stopped_at=None if due else check)
                saved_at = time.monotonic()
                if check:
                    bar.write(f"step {done}, epoch {done / per_epoch:.3g}: {check['summary']}", bar.fp)
            if stop:
                raise KeyboardInterrupt(f"saved at step {done}; go on with: train --out {run.folder} --resume")


def _check(job: Job, state: State) -> Check:
    check = {}
    if parallel.is_leader():
        with nn.no_grad():
            job.model.eval()
            check = {"step": state.step, **job.evaluate()}
            job.model.train()
    return json.loads(parallel.from_leader(json.dumps(check).encode()))


def _is_best(check: Check, earlier: list[Check]) -> bool:
    return all(check["score"] >= other["score"] for other in earlier)


def _save(job: Job, run: Run, state: State, seconds: float, stopped_at: Check | None) -> None:
    state.weights, state.optimizer = job.model.state_dict(), job.optimizer.state_dict()
    if not all(np.isfinite(x).all() for x in (*state.weights.values(), *state.optimizer.values())):
        raise _diverged(run, state.step)
    latest_is_best = not state.best or (stopped_at is not None and _is_best(stopped_at, state.checks))
    metrics = {
        "steps": state.step,
        "seconds": round(run.metrics()["seconds"] + seconds, 1),
        "checks": state.checks + [stopped_at] * (stopped_at is not None),
        "losses": [round(loss, 4) for loss in state.losses],
    }
    # The checkpoint comes last. If it is not reached, a resumed run repeats these steps and writes all three again.
    run.write(BEST, to_bytes(state.weights if latest_is_best else state.best))
    run.write_json("metrics.json", metrics, indent=None)
    run.write(LATEST, state.to_bytes())


def _restore(job: Job, run: Run) -> State:
    path = run.folder / LATEST
    found = parallel.is_leader() and path.exists()
    if parallel.is_leader():
        got_further = run.metrics()["steps"] > job.check_every or (run.folder / "curves.png").exists()
        if got_further and not found:  # so it is not a first save that was cut off
            raise InputError(f"{path}: is missing, so this run can be used but not resumed")
    if not parallel.from_leader(b"found" * found):
        return State({}, {})
    with reading(path):
        state = State.from_bytes(parallel.from_leader(path.read_bytes() if found else b""))
        job.model.load_state_dict(state.best or state.weights)  # only to see that it fits
        job.model.load_state_dict(state.weights)
        job.optimizer.load_state_dict(state.optimizer)
    return state


def _mend_best(job: Job, run: Run, state: State) -> None:
    """With no step left there is no save, yet the latest checkpoint has all that a lost or cut-off best one held."""
    try:
        run.load_best(job.model)
    except InputError:
        stopped_well = any(c["step"] == state.step and _is_best(c, state.checks) for c in run.metrics()["checks"])
        run.write(BEST, to_bytes(state.weights if stopped_well or not state.best else state.best))
        say(f"{run.folder / BEST} could not be read, and has been written again from {LATEST}.")
    job.model.load_state_dict(state.weights)


def _diverged(run: Run, step: int) -> InputError:
    kept = f"the last good checkpoint stays in {run.folder}" if (run.folder / LATEST).exists() else "nothing was saved"
    return InputError(f"the loss is no longer finite by step {step}, so try a lower --lr; {kept}")


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Ctrl-C, or a cluster's notice to end, is only noted here, so that the loop can stop between two steps."""
    received: list[int] = []
    before = {kind: signal.signal(kind, lambda kind, _: received.append(kind)) for kind in _STOPS}
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
