"""Train an Attention Team, from the data to its score. It takes about a minute.

    python -m lessons.examples.train_team [--device auto|cpu|cuda]

Each step names the file that does the work. Copy this page and change it.
"""

import argparse

import nn
from data.synthetic import sentiment, shapes
from models.ateam import recipe
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam
from models.ateam.scores import Exam, evaluate
from models.training import plain

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
nn.use(parser.parse_known_args()[0].device)

# 1. The data: generated film reviews (data/synthetic/sentiment.py), and questions about
# generated pictures (data/synthetic/shapes.py). Each is a Question with one answer.
# For real reviews: `from data import sst`, and `reviews = sst.load(None)`.
reviews = sentiment.generate()
picture_questions, pictures = shapes.generate()
features = shapes.encode(pictures)  # 2048 numbers for each picture
questions = reviews.train + picture_questions.train
held_out = {task.name: task.validation for task in (reviews, picture_questions)}

# 2. Give every word and every answer a number (models/ateam/inputs.py).
lexicon = Lexicon.learn(questions, features)
inputs = Inputs(questions, lexicon, features)
exam = Exam(held_out, lexicon, features)  # the questions that are only for scoring

# 3. The model (models/ateam/model.py). Two GRUs read the question. A third GRU, the
# leader, helps to compute the attention weights of those two.
nn.manual_seed(0)
model = AttentionTeam(
    words=len(lexicon.words) + 1,  # one more for unknown words
    answers=len(lexicon.answers),
    embed=300,
    hidden=100,
    units=2,
    image_width=features.vectors.shape[1],
)

# 4. The recipe: the batches, the loss, Adam and its rate (models/ateam/recipe.py).
recipe.start_output_bias(model, inputs)  # at the log frequency of each answer
job = recipe.make_job(model, inputs, lambda: evaluate(model, exam), epochs=8, lr=1e-3)

# 5. The loop (models/training/plain.py). For each batch it calls zero_grad, the loss,
# backward (nn/tensor.py, nn/graph.py) and Adam's step (nn/optimiser.py, nn/adam.py).
# After each epoch it evaluates.
checks = plain.train(job)

# 6. The score: the accuracy on the held-out questions (models/ateam/scores.py).
for epoch, check in enumerate(checks, 1):
    print(f"epoch {epoch}: {check['summary']}")
