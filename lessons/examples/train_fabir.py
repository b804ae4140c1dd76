"""Train a FABIR, from the data to its score. It takes about a minute.

    python -m lessons.examples.train_fabir [--device auto|cpu|cuda]

Each step names the file that does the work. Copy this page and change it.
"""

import argparse

import nn
from data.synthetic import reading
from models.fabir import recipe
from models.fabir.answers import evaluate, predict
from models.fabir.config import Config
from models.fabir.inputs import Inputs, Lexicon, Tokens, training_spans
from models.fabir.model import Fabir
from models.training import plain

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
nn.use(parser.parse_known_args()[0].device)

# 1. The data: generated passages (data/synthetic/reading.py). Each example is a
# Reading: a passage, a question, and the piece of the passage that answers it.
# For SQuAD: `from data import squad`, and `map(squad.load, squad.download())`.
train, held_out = reading.generate()

# 2. Cut the texts into tokens, and give every common word and character a number
# (models/fabir/inputs.py). With no pretrained vectors (GloVe), it learns its own.
tokens = Tokens(train)
spans, _ = training_spans(tokens)  # the first and the last token of each answer
lexicon = Lexicon.learn(tokens, glove=None)
inputs = Inputs(tokens, lexicon, glove=None)
exam = Inputs(Tokens(held_out), lexicon, glove=None)  # only for scoring

# 3. The model (models/fabir/model.py).
nn.manual_seed(0)
model = Fabir(
    words=len(lexicon.words) + 2,  # one more for padding, and one for unknown words
    characters=len(lexicon.characters) + 2,
    glove_width=None,
    config=Config(),
)

# 4. The recipe: the batches, the loss, Adam and its rate (models/fabir/recipe.py).
# On real data, add `**recipe.FAST`. It uses the Muon optimiser (nn/muon.py), and trains
# at first on parts of the passages (data/windows.py).
job = recipe.make_job(model, inputs, spans, lambda: evaluate(model, exam), epochs=2)

# 5. The loop (models/training/plain.py). For each batch it calls zero_grad, the loss,
# backward (nn/tensor.py, nn/graph.py) and Adam's step (nn/optimiser.py, nn/adam.py).
checks = plain.train(job)

# 6. One answer, and the score on the held-out questions (models/fabir/answers.py).
[answer] = predict(model, Inputs(Tokens(held_out[:1]), lexicon, glove=None))
print(held_out[0].passage, held_out[0].question, answer.text, sep="\n")
print(checks[-1]["summary"])
