"""The textbook's step and loop, and that the workshop's compute the same."""

from dataclasses import replace

import numpy as np
import pytest

import nn
from data.errors import InputError
from data.synthetic import reading, sentiment
from models.ateam import inputs as team_inputs
from models.fabir.inputs import Inputs, Tokens, training_spans
from models.trained import reader_training, team
from models.trained.base import Session
from models.training import loop, plain, threads
from models.training.run import Run
from models.training.step import take_step
from nn.backend import host_rng
from tests.models.training.test_loop import regression

both_models = pytest.mark.parametrize("model", ["ateam", "fabir"])
both_recipes = pytest.mark.parametrize("preset", ["default", "fast"])


def new_job(model, preset, folder, **changes):
    kind = team.Settings if model == "ateam" else reader_training.Settings
    settings = replace(kind(**kind.PRESETS.get(preset, {})), batch_size=7, epochs=3, **changes)
    if model == "ateam":
        settings, questions = replace(settings, embed=6, hidden=4), sentiment.generate(14, 0).train
        lexicon = team_inputs.Lexicon.learn(questions, None)
        trainee = team.Team(team.build(settings, lexicon), settings, lexicon)
        return trainee.job(team_inputs.Inputs(questions, lexicon, None), dict)
    tokens = Tokens(reading.generate(14, 0)[0])
    trainee = reader_training.start(settings, tokens, Session(folder))
    return trainee.job(Inputs(tokens, trainee.lexicon, None), training_spans(tokens)[0], dict)


def weights(job):
    return np.concatenate([p.data.ravel() for p in job.model.parameters()])


@both_models
@both_recipes
def test_the_sharded_step_equals_the_plain_step(model, preset, tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 3)
    found = []
    for step in (plain.plain_step, take_step):
        job = replace(new_job(model, preset, tmp_path, dropout=0.0), smallest_share=2)
        before = weights(job)
        job.model.double()
        job.optimizer = new_optimizer(job)
        losses = [float(step(job, batch, t, [])) for t, (_, batch) in zip(range(2), plain.all_batches(job))]
        found.append(np.concatenate([losses, weights(job) - before]))
    np.testing.assert_allclose(*found, atol=1e-7)
    assert np.abs(found[0][2:]).max() > 1e-4


def new_optimizer(job):
    """The same optimiser with its state in float64, where the order of a sum makes no visible difference."""
    for part in getattr(job.optimizer, "parts", {"": job.optimizer}).values():
        part.load_state_dict(part.state_dict())
    return job.optimizer


def test_the_two_loops_end_on_the_same_weights_and_scores(tmp_path):
    ours, theirs = regression([1, 3, 2], steps=25), regression([1, 3, 2], steps=25)
    run = Run(tmp_path, "toy", {}, "", {})
    loop.train(theirs, run)
    assert [check["score"] for check in plain.train(ours)] == [check["score"] for check in run.metrics()["checks"]]
    np.testing.assert_allclose(weights(ours), weights(theirs), atol=1e-5)
    assert not ours.model.training


def test_the_plain_loop_stops_when_the_loss_is_not_finite():
    with pytest.raises(FloatingPointError, match="nan at step 4"):
        plain.train(regression(poisoned_step=3))


@pytest.mark.parametrize("step", [3, 39])
@pytest.mark.parametrize("with_checkpoints", [False, True])
def test_a_backward_pass_that_gives_nan_is_named_as_the_cause_also_in_the_last_step(step, with_checkpoints, tmp_path):
    def loss(batch, t):
        y = sound(batch, t)
        return nn.record(y.data, (y,), lambda dy: (dy * np.nan,)) if t == step else y

    job = regression()
    sound, job.loss = job.loss, loss
    with pytest.raises((FloatingPointError, InputError), match=f"a backward pass .* at step {step + 1}") as stop:
        loop.train(job, Run(tmp_path, "toy", {}, "", {})) if with_checkpoints else plain.train(job)
    assert "learning rate" not in str(stop.value)


def test_a_last_update_that_overflows_does_not_end_well():
    with pytest.raises(FloatingPointError, match="is not finite after step 1"), np.errstate(all="ignore"):
        plain.train(replace(regression(steps=1), rate=lambda *_: 1e39))


@both_models
@both_recipes
def test_the_optimiser_has_every_parameter_once(model, preset, tmp_path):
    job = new_job(model, preset, tmp_path)
    assert sorted(map(id, job.optimizer.parameters)) == sorted(map(id, job.model.parameters()))


@both_models
def test_a_loss_changes_no_state(model, tmp_path):
    def state():
        settings = [{k: v for k, v in vars(part).items() if isinstance(v, float | int)} for part in job.model.modules()]
        return settings, weights(job).tobytes()

    job = new_job(model, "default", tmp_path, dropout=0.5)
    before = state()
    job.loss(job.batches(0)[0], 5)
    assert state() == before


@both_models
def test_building_and_training_leave_the_programs_random_numbers_alone(model, tmp_path):
    nn.manual_seed(7)
    job = new_job(model, "default", tmp_path, dropout=0.5)
    take_step(job, job.batches(0)[0], 0, [])
    assert host_rng().random() == np.random.default_rng(7).random()
