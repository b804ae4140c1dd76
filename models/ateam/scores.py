"""Evaluation: a team's answers to many questions, and their accuracy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import nn
from data.batches import by_tokens
from data.examples import Question
from data.features import Features
from data.vqa_score import official_score
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam


class Answers(NamedTuple):
    ids: np.ndarray  # (questions,)
    probabilities: np.ndarray  # (questions,)
    attention: np.ndarray  # (questions, N)


@nn.no_grad()
def predict(model: AttentionTeam, inputs: Inputs, map: Callable = map) -> Answers:
    """Answer in batches of similar length. They are independent, so `map` may be a parallel map."""
    count = len(inputs.lengths)
    answers = Answers(np.zeros(count, int), np.zeros(count), np.zeros((count, model.N)))

    def answer(examples: np.ndarray) -> None:
        logits, a = model(inputs.batch(examples))
        p = nn.softmax(logits).data
        answers.ids[examples], answers.probabilities[examples] = p.argmax(1).tolist(), p.max(1).tolist()
        answers.attention[examples] = a.numpy()

    list(map(answer, by_tokens(inputs.lengths + 1, 2000)))
    return answers


class Exam:
    """Held-out questions by task. They are prepared once, and used for every evaluation."""

    def __init__(self, tasks: Mapping[str, Sequence[Question]], lexicon: Lexicon, features: Features | None) -> None:
        self.questions = [q for questions in tasks.values() for q in questions]
        self.tasks = np.repeat(list(tasks), [len(questions) for questions in tasks.values()])
        self.kinds = np.array([q.kind for q in self.questions])
        self.inputs = Inputs(self.questions, lexicon, features)
        self.lexicon = lexicon

    def mark(self, answers: Answers) -> dict[str, Any]:
        """Accuracy as in the paper: only the most common human answer is right, even if the model lacks it."""
        right = 100.0 * (answers.ids == self.inputs.answers)
        pictured = self.inputs.image_rows >= 0
        a = answers.attention
        official = np.array([self._official(q, i) for q, i in zip(self.questions, answers.ids)])
        return {
            "accuracy": _means(right, self.tasks),
            "combined": right.mean().item() if len(right) else None,
            "by_kind": self._by_task_and_kind(right, np.ones_like(pictured)),
            "with_picture": _means(right[pictured], self.tasks[pictured]),
            "with_picture_by_kind": self._by_task_and_kind(right, pictured),
            "official_vqa": _means(official[official >= 0], self.tasks[official >= 0]),
            "attention": _means(a, self.kinds),
            "entropy": (a * np.log2(1 / np.maximum(a, 1e-30))).sum().item() / max(len(a), 1),  # in bits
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


def evaluate(model: AttentionTeam, exam: Exam, map: Callable = map) -> dict[str, Any]:
    """The metrics, with the "score" and the "summary" that a training loop needs."""
    marks = exam.mark(predict(model, exam.inputs, map))
    summary = ", ".join(f"{task} {accuracy:.2f}%" for task, accuracy in marks["accuracy"].items())
    return {"score": marks["combined"] or 0, "summary": summary, **marks}
