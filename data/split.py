"""Which rows of a user's tables are held out of training, so that their score says how the model does on new rows."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from data.examples import Question, Task
from data.features import Features
from data.table import identity

Groups = Callable[[Sequence[Question]], list[str]]


def groups(features: Features | None) -> Groups:
    """Rows that share a picture are a group. So are rows that share their words, if the model sees no picture."""

    def of(questions: Sequence[Question]) -> list[str]:
        pictures = features.identities(q.image for q in questions) if features else [None] * len(questions)
        return [picture or f"words: {identity(q)[0]}" for q, picture in zip(questions, pictures)]

    return of


def hold_out(
    tasks: Sequence[Task], seed: int, groups: Groups, seen: Callable[[Question], bool] = lambda _: False
) -> list[Task]:
    """Each task that has no validation rows gives up a fifth of its groups. A group is on one side in all the tasks.

    Groups that an earlier model has `seen` stay in training. So a task may be left without validation rows.
    """
    questions = [q for task in tasks for q in task.train + task.validation + task.test]
    group = dict(zip(questions, groups(questions)))
    held = {group[q] for task in tasks for q in task.validation + task.test}
    kept = {group[q] for task in tasks for q in task.train if task.validation or seen(q)}
    own = [_shuffled({group[q] for q in task.train}, seed) for task in tasks]
    kept |= {min(reversed(one), key=held.__contains__) for one in own if one}  # each task keeps a group to train on
    held -= kept
    # The smallest task chooses first, since the others could leave it nothing to choose from.
    for one in sorted((one for one, task in zip(own, tasks) if not task.validation), key=len):
        wanted = max(1, len(one) // 5) - len(held.intersection(one))
        held.update([name for name in one if name not in held and name not in kept][: max(0, wanted)])
        kept.update(name for name in one if name not in held)

    def divided(task: Task) -> Task:
        train, validation = ([q for q in task.train if (group[q] in held) == side] for side in (False, True))
        return replace(task, train=train, validation=validation)

    return [task if task.validation else divided(task) for task in tasks]


def _shuffled(names: set[str], seed: int) -> list[str]:
    """Sorted by a hash, so that rows which are added to a table move few of the others to the other side."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name!a}".encode()).digest())
