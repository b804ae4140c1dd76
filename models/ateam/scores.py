"""Running a team over many questions, and what its answers and its attention come to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import nn
from data.batches import by_tokens
from data.examples import Question
from data.features import Features
from data.vqa_score import official_score
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam
from models.training import threads


class Answers(NamedTuple):
    ids: np.ndarray  # (questions,)
    probabilities: np.ndarray  # (questions,)
    attention: np.ndarray  # (questions, N)


@nn.no_grad()
def predict(model: AttentionTeam, inputs: Inputs) -> Answers:
    count = len(inputs.lengths)
    answers = Answers(np.zeros(count, int), np.zeros(count), np.zeros((count, model.N)))

    def answer(examples: np.ndarray) -> None:
        logits, a = model(inputs.batch(examples))
        p = nn.softmax(logits).data
        answers.ids[examples], answers.probabilities[examples] = p.argmax(1).tolist(), p.max(1).tolist()
        answers.attention[examples] = a.numpy()

    with threads.workers() as (_, spread):
        spread(answer, by_tokens(inputs.lengths + 1, 2000))
    return answers


class Exam:
    """Held-out questions by task, made ready once and then used for every evaluation."""

    def __init__(self, tasks: Mapping[str, Sequence[Question]], lexicon: Lexicon, features: Features | None) -> None:
        self.questions = [q for questions in tasks.values() for q in questions]
        self.tasks = np.repeat(list(tasks), [len(questions) for questions in tasks.values()])
        self.kinds = np.array([q.kind for q in self.questions])
        self.inputs = Inputs(self.questions, lexicon, features)
        self.lexicon = lexicon

    def mark(self, answers: Answers) -> dict[str, Any]:
        """Accuracy as the paper has it: against the one commonest answer, and wrong if the model lacks that answer."""
        right = 100.0 * (answers.ids == self.inputs.answers)
        pictured = self.inputs.image_rows >= 0
        a = answers.attention
        official = np.array([self._official(q, i) for q, i in zip(self.questions, answers.ids)])
        return {
            "accuracy": _means(right, self.tasks),
            "combined": right.mean().item(),
            "by_kind": self._by_task_and_kind(right, np.ones_like(pictured)),
            "with_picture": _means(right[pictured], self.tasks[pictured]),
            "with_picture_by_kind": self._by_task_and_kind(right, pictured),
            "official_vqa": _means(official[official >= 0], self.tasks[official >= 0]),
            "attention": _means(a, self.kinds),
            "entropy": (a * np.log2(1 / np.maximum(a, 1e-30))).sum(1).mean().item(),  # in bits
        }

    def _by_task_and_kind(self, right: np.ndarray, chosen: np.ndarray) -> dict[str, Any]:
        parts = {task: chosen & (self.tasks == task) for task in dict.fromkeys(self.tasks[chosen].tolist())}
        return {task: _means(right[part], self.kinds[part]) for task, part in parts.items()}

    def _official(self, question: Question, answer: int) -> float:
        if not question.human_answers:
            return -1
        return 100 * official_score(self.lexicon.answers[answer], question.human_answers)


def _means(values: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    return {group: values[groups == group].mean(0).tolist() for group in dict.fromkeys(groups.tolist())}


def describe(marks: Mapping[str, Any]) -> str:
    """One line for each task."""
    lines = []
    for task, accuracy in marks["accuracy"].items():
        notes = [f"{kind} {value:.1f}" for kind, value in sorted(marks["by_kind"][task].items())]
        notes = notes if len(notes) > 1 else []
        if marks["with_picture"].get(task, accuracy) != accuracy:
            notes.append(f"questions with a picture {marks['with_picture'][task]:.2f}")
        if task in marks["official_vqa"]:
            notes.append(f"official VQA metric {marks['official_vqa'][task]:.2f}")
        lines.append(f"  {task:<12} {accuracy:6.2f}%" + f"   ({', '.join(notes)})" * bool(notes))
    return "\n".join(lines)
