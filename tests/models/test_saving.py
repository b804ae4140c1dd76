"""A saved model is the whole old one or the whole new one, and it is what `load` gives back."""

import errno
import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import nn
from data.errors import InputError
from models import ateam
from models.ateam.inputs import Lexicon
from models.ateam.model import AttentionTeam
from models.trained.team import Team, build
from models.trained.team_settings import Settings

WRITING = [(Path, "mkdir"), (Path, "touch"), (Path, "write_bytes"), (os, "fsync"), (Path, "replace"), (Path, "unlink")]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def team_with(*answers):
    settings, lexicon = (
        Settings(embed=3, hidden=2, activation="tanh", seed=ord(answers[0])),
        Lexicon(["good"], [*answers]),
    )
    return Team(build(settings, lexicon), settings, lexicon).fit([f"good {answers}", "bad"], answers, epochs=1)


def state(team):
    return team.ask("good"), team.settings.seed, team.lexicon, team.seen.hashes.tolist()


def before_each(operations, action, patch):
    for owner, name in operations:
        real = getattr(owner, name)
        patch.setattr(owner, name, lambda *given, real=real, **options: (action(), real(*given, **options))[1])


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("is_first", [False, True])
def test_whichever_file_operation_fails_the_model_is_the_old_one_or_the_new_one(error, is_first, monkeypatch):
    """Just before the failure, the folder is copied: that is what a kill would leave."""
    old, new, found = team_with("A", "B"), team_with("C", "D"), []
    for fatal in itertools.count():
        folder, killed, count = Path(f"{fatal}"), Path(f"{fatal}-killed"), itertools.count()
        folder.mkdir() if is_first else old.save(folder)

        def fail(fatal=fatal, count=count, folder=folder, killed=killed):
            if next(count) == fatal:
                shutil.copytree(
                    folder, killed, copy_function=lambda a, b: Path(b).touch() if ".lock" in a else shutil.copy(a, b)
                )
                raise error

        with monkeypatch.context() as patch, pytest.raises((InputError, OSError, KeyboardInterrupt, StopIteration)):
            before_each(WRITING, fail, patch)
            new.save(folder)
            raise StopIteration
        if not killed.exists():  # there was no operation left to fail
            break
        for each in (folder, killed):
            found.append(state(ateam.load(each)) if (each / "run.json").exists() else None)
            new.save(each)
            assert state(ateam.load(each)) == state(new) and len(list(each.glob("[!.]*"))) == 5
    before = None if is_first else state(old)
    assert fatal > 25 and found[0] == before and found[-1] == state(new)
    assert all(one in (before, state(new)) for one in found)


def test_a_save_at_any_moment_of_a_load_gives_the_old_model_or_the_new_one(monkeypatch):
    old, new, found = team_with("A", "B"), team_with("C", "D"), []

    def save():
        with suppress(*[InputError, PermissionError] * (os.name == "nt")):  # Windows cannot replace an open file
            new.save("run")

    for moment in itertools.count():
        old.save("run")
        count = itertools.count()
        with monkeypatch.context() as patch:
            reading = [(Path, "exists"), (Path, "is_symlink"), (Path, "open")]
            before_each(reading, lambda count=count, moment=moment: next(count) == moment and save(), patch)
            found.append(state(ateam.load("run")))
        if next(count) <= moment:
            break
    assert moment > 20 and (found[0], found[-1]) == (state(new), state(old))
    assert all(one in (state(old), state(new)) for one in found)


class Subclass(AttentionTeam):
    pass


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda model: setattr(model, "W", nn.Sequential(model.W)), "model.W"),
        (lambda model: setattr(model, "f", nn.relu), "model.f"),
        (lambda model: setattr(model, "attend", lambda m, e: m), "model.attend"),
        (lambda model: setattr(model, "output", nn.Linear(2, 5)), "model.output"),
        (lambda model: setattr(model, "__class__", Subclass), "model.__class__"),
        (lambda model: model.W.register_forward_hook(lambda *_: 0), "model.W"),
        (lambda model: model.double(), "model.L"),
    ],
)
def test_a_change_that_load_would_not_give_back_is_refused(change, named):
    team = team_with("A", "B")
    team.save("run")
    before = state(team)
    change(team.model)
    for action in (lambda: team.save("run"), lambda: team.fit(["good", "bad"], ["A", "B"])):
        with pytest.raises(InputError, match=f"{named}.* would be lost"):
            action()
    assert state(ateam.load("run")) == before


def test_changed_weights_are_saved_unless_they_are_not_finite():
    team = team_with("A", "B")
    team.model.W.weight.data = team.model.W.weight.data * 2
    team.save("run")
    assert state(ateam.load("run")) == state(team)
    team.model.W.weight.data = team.model.W.weight.data * float("nan")
    with pytest.raises(InputError, match="W.weight is not finite"):
        team.save("run")


def test_frozen_weights_stay_as_they_are_in_fit():
    team = team_with("A", "B")
    team.model.gru.requires_grad_(False)
    before = team.model.state_dict()
    after = team.fit(["good", "bad"], ["A", "B"], lr=0.1).model.state_dict()
    assert {name for name in before if (before[name] == after[name]).all()} == {"gru.w_x", "gru.w_h", "gru.bias"}
