# %% [markdown]
# # 14. Answering
#
# **You need:** the softmax and cross-entropy (lesson 4), Adam (lesson 6), and lessons 12 and 13. The project at the end
# also needs the GRU (lesson 8). **Time:** about two and a half hours, and two more for the project.
#
# After the layers of lesson 13, each token of the passage has a vector of 100 numbers. This vector also contains
# information about the question. The last stage of FABIR must use these vectors to choose the answer.
#
# The answer is a *span*: all the tokens of the passage from a start $i$ to an end $j$, including both. In lesson 4, a
# model chose one class from a fixed list. Spans are not a fixed list. A passage of 400 tokens has 80,200 spans, and the
# next passage has different ones.
#
# **How can a network choose a span, and how can it learn from a wrong choice?**
#
# When we have answered this, we will train the whole model. We will see that its initial weights matter a lot.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data import squad_score
from data.examples import Reading
from data.synthetic import reading
from data.windows import draw_windows
from lessons import draw, interactive
from lessons.diagrams import fabir as diagrams
from lessons.diagrams.lstm import lstm_step as draw_lstm_step
from models import fabir
from models.fabir import documents, spans
from models.fabir.answers import evaluate
from models.fabir.config import Config
from models.fabir.inputs import Inputs, Lexicon, Tokens
from models.fabir.model import Fabir
from models.fabir.selector import Selector

np.set_printoptions(precision=4, suppress=True)

# %% tags=["figure"]
diagrams.overview(lesson=14)
draw.show("FABIR's stages. This lesson is about the last: the selector of the answer.")

# %% [markdown]
# ## Choose the start and the end separately
#
# We make two simple choices in place of one difficult choice. Each token $i$ gets two scores. The score $z_i$ means
# "the answer starts here", and $z'_i$ means "the answer ends here". A prime (′) marks each symbol that belongs to the
# end.
#
# A softmax over the *tokens* turns each list of scores into probabilities. The probability of a span is the product of
# the probabilities of its start and its end:
#
# $$
# \begin{aligned}
# p &= \mathrm{softmax}(z) \\
# p' &= \mathrm{softmax}(z') \\
# \text{probability of the span from } i \text{ to } j &= p_i \, p'_j
# \end{aligned}
# $$
#
# So for $n$ tokens, $2n$ scores give a probability to every span. Here is an example with invented numbers. The right
# picture shows all the products.

# %%
words = ["Bo", "owns", "a", "farm", ".", "Ada", "owns", "goats", "."]
p = np.array([0.01, 0.01, 0.35, 0.15, 0.01, 0.01, 0.01, 0.44, 0.01])
p_end = np.array([0.01, 0.01, 0.01, 0.60, 0.01, 0.01, 0.01, 0.33, 0.01])

# %% tags=["figure"]
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2))
left.bar(np.arange(9) - 0.2, p, 0.4, label="start, $p$")
left.bar(np.arange(9) + 0.2, p_end, 0.4, label="end, $p'$")
left.set_xticks(range(9), words, rotation=45)
left.set(xlabel="token", ylabel="probability")
left.legend()
names = {"rows": words, "columns": words, "xlabel": "end $j$", "ylabel": "start $i$"}
draw.heatmap(np.outer(p, p_end), right, title=r"$p_i \, p'_j$", **names)
stairs = np.repeat(np.arange(10), 2) - 0.5
right.plot(stairs[:-1], stairs[1:], color=draw.GREY)
right.text(1.8, 5.3, "ends before\nit starts", ha="center", color=draw.GREY)
draw.show(
    "Left: the probabilities of each token as the start and as the end. Right: their "
    "products. The largest product is below the diagonal, where the end comes first."
)

# %% [markdown]
# The most probable start is "goats", and the most probable end is "farm". Their product is the darkest square. But that
# pair is not a span, because it ends before it starts. So we cannot simply take the best start and the best end.
#
# We must search for the largest product with $i \le j$, above the grey line. Turning a model's probabilities into an
# answer is called *decoding*. FABIR also limits an answer to 15 tokens.


# %%
def decode(p, p_end):
    n = len(p)
    allowed = [(i, j) for i in range(n) for j in range(i, min(i + 15, n))]
    return max(allowed, key=lambda span: p[span[0]] * p_end[span[1]])


i, j = decode(p, p_end)
print(words[i : j + 1], f"has the probability {p[i] * p_end[j]:.2f}")

# %% [markdown]
# Where do the scores come from? The part of FABIR that computes them is the *selector*. It has two convolutions along
# the passage, with a ReLU between them. The first turns each token's 100 numbers into 32. The second turns those into 2
# numbers, $z_i$ and $z'_i$.
#
# Each convolution reads 9 tokens: the token itself, and 4 on each side. So the two together see 8 tokens on each side.
# As in lesson 13, padding is masked before each convolution, and again in the softmax.
#
# The second listing is the full model's decoding. It adds the logarithms of the probabilities, where we multiplied the
# probabilities. The best span is the same. Its `longest` is our 15.

# %%
lessons.show(Selector.forward)
lessons.show(spans.best_span)

# %%
for seed in range(50):
    # Two random lists of 40 probabilities. Each list sums to 1.
    random_p = np.random.default_rng(seed).dirichlet(np.ones(40), size=2)
    assert spans.best_span(np.log(random_p))[:2] == decode(*random_p)
print("best_span and decode chose the same span in all 50 tests.")

# %% [markdown]
# ## The loss
#
# Suppose that the right span starts at token $s$ and ends at token $s'$. The cross-entropy of lesson 4 would be
# $-\log (p_s \, p'_{s'})$. That loss treats all other spans as equally wrong. But if the right answer is "a farm", then
# "farm" is almost right.
#
# So the authors use a kind of *label smoothing*: the target is not 1 for the right token and 0 for all the others.
# ("Label" is another word for "target".) The target $y$ for the start is 0.9 at token $s$. The other tokens divide the
# remaining 0.1, and near tokens get most of it: token $i$ gets a part in proportion to $\exp(-(i - s)^2)$. The target
# $y'$ for the end is made in the same way around token $s'$.


# %%
def target(right_token, n):
    near = np.exp(-((np.arange(n) - right_token) ** 2.0))
    near[right_token] = 0
    y = 0.1 * near / near.sum()
    y[right_token] = 0.9
    return y


print(target(right_token=3, n=7))

# %% [markdown]
# The target of a span is the product $y_i \, y'_j$. The loss $L$ is the cross-entropy with these targets, summed over
# all the pairs with $i \le j$.
#
# $$
# L = -\sum_{i \le j} y_i \, y'_j \, \log (p_i \, p'_j).
# $$
#
# This sum has about $n^2 / 2$ terms. We first make it shorter, and then find its gradient.
#
# **Step 1: split the logarithm.** We have $\log (p_i \, p'_j) = \log p_i + \log p'_j$, so the loss has two halves. In
# the first half, collect all the terms with the same $\log p_i$, and call their total factor $u_i$. Do the same for
# $\log p'_j$ in the second half:
#
# $$
# \begin{aligned}
# L &= -\sum_i u_i \log p_i - \sum_j u'_j \log p'_j \\
# u_i &= y_i \sum_{j \ge i} y'_j \\
# u'_j &= y'_j \sum_{i \le j} y_i
# \end{aligned}
# $$
#
# Now there are only $2n$ terms. They are two cross-entropies, with the targets $u$ and $u'$. But there is one
# difference from lesson 4: these targets do not sum to 1. Each of them sums to
#
# $$
# U = \sum_{i \le j} y_i \, y'_j.
# $$
#
# $U$ is less than 1, because the pairs that end before they start are missing.
#
# **Step 2: use the formula of the softmax.** From lesson 4, $\log p_i = z_i - \log \sum_l \exp z_l$. The second term is
# the same for every $i$, so it is multiplied by $\sum_i u_i = U$. The first half of the loss becomes
#
# $$
# -\sum_i u_i \, z_i + U \log \sum_l \exp z_l.
# $$
#
# **Step 3: differentiate with respect to $z_i$.** The first term gives $-u_i$. The logarithm gives
# $\exp z_i / \sum_l \exp z_l$, which is $p_i$. The second half of the loss does not contain $z$. The same steps for
# that half give $dz'$:
#
# $$
# \begin{aligned}
# dz_i &= U p_i - u_i \\
# dz'_j &= U p'_j - u'_j
# \end{aligned}
# $$
#
# Our forward function uses the long sum from the beginning. So the gradient check tests all three steps. We will use
# the argument `forget_U` to make a mistake on purpose.


# %%
def probabilities(z):
    """z is (2, n), with the rows z and z′. The result has the rows p and p′."""
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def loss(z, start, end):
    n = z.shape[1]
    p, p_end = probabilities(z)
    y, y_end = target(start, n), target(end, n)
    pairs = [(i, j) for i in range(n) for j in range(i, n)]
    return -sum(y[i] * y_end[j] * np.log(p[i] * p_end[j]) for i, j in pairs)


def loss_gradient(z, start, end, forget_U=False):
    n = z.shape[1]
    # y[i] y′[j] for i ≤ j. np.triu sets the elements with i > j to 0.
    pairs = np.triu(np.outer(target(start, n), target(end, n)))
    u = np.array([pairs.sum(axis=1), pairs.sum(axis=0)])  # (2, n): u and u′
    U = 1 if forget_U else pairs.sum()
    return U * probabilities(z) - u


def check_loss(z, start, end, forget_U=False):
    def op(z):
        dz = loss_gradient(z.data, start, end, forget_U)
        return nn.record(loss(z.data, start, end), (z,), lambda dL: (dL * dz,))

    try:
        print(nn.gradcheck(op, nn.Tensor(z, requires_grad=True)))
    except AssertionError as error:
        print(error)


z = np.random.default_rng(0).standard_normal((2, 12))
check_loss(z, start=4, end=4)

# %% [markdown]
# In lesson 4, the gradient was "prediction minus target". It is easy to use that rule here too, and to forget the
# factor $U$. We check this wrong version on an answer of one token, and on an answer of seven tokens. **Predict** the
# result of each check. (When is $U$ close to 1?) Then run the cell.

# %% tags=["predict"]
check_loss(z, start=4, end=4, forget_U=True)
check_loss(z, start=2, end=8, forget_U=True)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The check fails for the short answer, where $U$ is about 0.91. For the long answer, the targets $y$ and $y'$ are far
# apart. The pairs that end before they start then have targets of almost 0, so $U$ is almost exactly 1, and the wrong
# formula passes. So always test the extreme cases too, such as the shortest possible answer.
#
# </details>
#
# The loss of the full model is the short form from step 1. It computes $u$ and $u'$ with `np.cumsum`, which gives the
# cumulative sums of lesson 3: the first element, the sum of the first two, and so on. The engine does steps 2 and 3.

# %%
lessons.show(spans.span_loss)

# %%
for start, end in [(4, 4), (2, 8), (0, 11)]:
    scores = nn.Tensor(z[None], requires_grad=True)  # a batch with one example
    starts, ends, all_real = np.array([start]), np.array([end]), np.ones((1, 12), bool)
    their_loss = spans.span_loss(nn.log_softmax(scores), starts, ends, all_real)
    their_loss.backward()
    assert np.allclose(their_loss.item(), loss(z, start, end))
    assert np.allclose(scores.grad[0], loss_gradient(z, start, end))
print("The loss and the gradient are the same as ours, for three answers.")

# %% [markdown]
# Now we can check the selector together with its loss, for its input and all its weights. The second passage of this
# batch ends with padding. A token of padding must also get the gradient 0, or it would have an effect on the answer.


# %%
def check_selector():
    nn.manual_seed(0)
    selector = Selector(Config()).double()
    P = nn.Parameter(np.random.default_rng(0).standard_normal((2, 12, 100)))
    real = np.arange(12) < [[12], [7]]
    starts, ends = np.array([2, 6]), np.array([8, 6])

    def loss_of_selector(P, *weights):  # the selector uses these weights already
        return spans.span_loss(selector(P, real), starts, ends, real)

    print(nn.gradcheck(loss_of_selector, P, *selector.parameters(), directions=5))
    loss_of_selector(P).backward()
    print("The padding gets no gradient:", not P.grad[~real].any())


check_selector()

# %% [markdown]
# ## How good is an answer?
#
# The loss is useful for training, but its value is hard for a person to interpret. So papers report two other scores.
# (Here a "score" measures the quality of answers. It is not the input of a softmax.) Each is a mean over all the
# questions, and is usually written as a percentage.
#
# *Exact match* is 1 if the predicted answer has exactly the right words, and 0 otherwise.
#
# *F1* is between 0 and 1 for an answer that is partly right. First count the words that are in both the prediction and
# the right answer. Then compute two fractions:
#
# - *Precision* is that count divided by the number of words in the prediction. Extra words make it lower.
# - *Recall* is that count divided by the number of words in the right answer. Missing words make it lower.
#
# Other books use these names for any choice between yes and no. A word that is in both texts is a *true positive* (TP).
# An extra word is a *false positive* (FP), and a missing word is a *false negative* (FN). So the precision is
# $\mathrm{TP} / (\mathrm{TP} + \mathrm{FP})$, and the recall is $\mathrm{TP} / (\mathrm{TP} + \mathrm{FN})$. All the
# other words of the passage are *true negatives*. Neither fraction counts them, so a longer passage does not raise the
# score.
#
# F1 combines the two. It is high only if both are high:
#
# $$
# F_1 = \frac{2 \cdot \text{precision} \cdot \text{recall}}{\text{precision} + \text{recall}}.
# $$
#
# In a talk about their paper, the authors compute F1 for the example below, and get 0.5714. We compute it too. We also
# use `data/squad_score.py`, which follows the official scoring program of SQuAD, the data set of lesson 13.


# %%
def f1(predicted, right):
    """Both arguments are lists of words."""
    common = sum(min(predicted.count(w), right.count(w)) for w in set(predicted))
    if common == 0:
        return 0.0
    precision, recall = common / len(predicted), common / len(right)
    return 2 * precision * recall / (precision + recall)


prediction, right_answer = "Einstein was a theoretical", "a theoretical physicist"
print(f"our F1:      {f1(prediction.split(), right_answer.split()):.4f}")
print(f"official F1: {squad_score.f1(prediction, right_answer):.4f}")

# %% [markdown]
# Both use the same formula, but the results differ. We found two words that are in both texts, "a" and "theoretical".
# So our precision is 2/4, and our recall is 2/3.
#
# The official program first simplifies both texts. It changes capital letters to small letters, and removes punctuation
# and the words "a", "an" and "the". Then only one word is in both. The precision is 1/3, and the recall is 1/2.

# %%
simplified = f1(["einstein", "was", "theoretical"], ["theoretical", "physicist"])
assert np.isclose(simplified, squad_score.f1(prediction, right_answer))
print(f"our F1 on the simplified texts: {simplified:.4f}")

# %% [markdown]
# Published results use the official score. Before you compare two scores, make sure that they were computed in the same
# way.
#
# ## The whole model, before training
#
# We now have every part of FABIR. Compare this listing with the picture at the start of the lesson. You can ignore
# `rows` and `passage_of`. They save time when several questions have the same passage.

# %%
lessons.show(Fabir.forward)

# %% [markdown]
# We train it on the generated task of lesson 12. To save time, we use only the short passages. Each has four sentences,
# with two facts about each of two people.
#
# Three helper classes prepare the data. `Tokens` cuts the texts into tokens. `Lexicon` lists the words and the
# characters that get a row in the embedding tables. `Inputs` turns the tokens into batches of ids.

# %%
all_train, all_validation = reading.generate(train=4000, validation=500)
train = [r for r in all_train if r.passage.count(".") == 4]
validation = [r for r in all_validation if r.passage.count(".") == 4][:200]

train_tokens, validation_tokens = Tokens(train), Tokens(validation)
lexicon = Lexicon.learn(train_tokens, glove=None)
train_inputs = Inputs(train_tokens, lexicon, glove=None)
validation_inputs = Inputs(validation_tokens, lexicon, glove=None)

print(validation[0].passage.replace(". ", ".\n"))
print("\nQuestion:", validation[0].question)

# %% [markdown]
# The words of the question show which kind of fact is needed. Two of the four sentences have that kind. To choose
# between those two, the model must find the name from the question in the passage. It cannot memorise the names,
# because all the names in the validation set are new.
#
# We will compare two ways to choose the initial weights. We call each way a *start*. (This is not the start of a span.)
# In the *published start*, which the authors used, every matrix and every kernel is random. This course adds the
# *identity start*. It makes two changes:
#
# 1. In each cross-attention, the matrix $W_k$ that makes the keys starts as a copy of the matrix $W_q$ that makes the
#    queries.
# 2. Each attention kernel starts as the identity kernel of lesson 13, plus one tenth of its random values.
#
# Why could this help? Suppose that a word has the same vector $x$ in the passage and in the question. The score between
# these two copies of the word is a dot product, which is a sum over the elements $c$:
#
# $$
# (W_q \, x) \cdot (W_k \, x) = \sum_c \, (W_q \, x)_c \, (W_k \, x)_c.
# $$
#
# If the two matrices are independent and random, about half of the terms are negative. Then equal words score no higher
# than different words. If $W_k = W_q$, every term is a square, so no term is negative and the score is large.
#
# The second change keeps that large score in its place. A random kernel would multiply it by positive and negative
# weights, and move it to the neighbours.


# %%
def new_model(identity_start, seed=0):
    nn.manual_seed(seed)
    # Each table has two more rows: one for padding, and one for "unknown".
    rows = len(lexicon.words) + 2, len(lexicon.characters) + 2
    return Fabir(*rows, glove_width=None, config=Config(identity_start=identity_start))


untrained = {"published start": new_model(False), "identity start": new_model(True)}
weights = untrained["identity start"].parameters()
print(f"Each model has {sum(weight.size for weight in weights):,} weights.")

# %% [markdown]
# Before we train, we make the last gradient check of the course's two models. It covers the whole of FABIR, from the
# characters of the words to the loss, on two examples of different lengths. It moves every array of weights in a random
# direction. We use the published start, because simple weights can hide a mistake (lesson 13).


# %%
def check_fabir():
    model, examples = new_model(identity_start=False), np.array([0, 1])
    batch = train_inputs.batch(examples)
    starts, ends = np.array([train_tokens.gold_span(k) for k in examples]).T

    def whole_loss(*weights):
        return spans.span_loss(model(batch), starts, ends, batch.passage_mask)

    print(len(model.parameters()), "arrays; passages of", batch.passage_mask.sum(1))
    return nn.gradcheck(whole_loss, *model.parameters(), directions=1)


check_fabir()

# %% [markdown]
# ## What the start does to the attention
#
# We can see the effect before any training. We look at the first cross-attention, which is in the reduction layer, and
# take the mean over its four heads. Remember that each question token divides a total attention weight of 1 among the
# passage tokens. How much of it goes to the tokens that are equal to that question token?
#
# To look inside the model, we use a *forward hook*: a function that a module calls after each forward pass, with its
# inputs and its output.


# %%
def attention_of(block, model, batch):
    """Run the model, and return this block's attention weights: (batch, n, m)."""
    seen = []

    def keep(block, inputs, output):
        seen.append(block.weights(*inputs).numpy())  # (batch, heads, n, m)

    with block.register_forward_hook(keep), nn.no_grad():
        model(batch)
    return seen[0].mean(axis=1)


def cross_attention(model, batch):
    """The attention weights, and which pairs of tokens are equal."""
    A = attention_of(model.reduction.exchange.cross, model, batch)
    equal = batch.passage[:, :, None] == batch.question[:, None, :]
    real = batch.passage_mask[:, :, None] & batch.question_mask[:, None, :]
    return A, equal & real


def weight_on_equal_tokens(model):
    """The mean over 32 examples, for the question tokens that are in the passage."""
    A, equal = cross_attention(model, validation_inputs.batch(np.arange(32)))
    return A[equal].sum() / equal.any(axis=1).sum()


for name, model in untrained.items():
    print(f"{name:16} weight on equal tokens: {weight_on_equal_tokens(model):.2f}")


# %% tags=["figure"]
def draw_cross_attention(models, limit):
    spellings = validation_tokens.spellings
    passage = [spellings[token] for token in validation_tokens.passages[0]]
    question = [spellings[token] for token in validation_tokens.questions[0]]
    fig, axes = plt.subplots(2, 1, figsize=(8, 4.6), sharex=True)
    for ax, (name, model) in zip(axes, models.items()):
        [A], [equal] = cross_attention(model, validation_inputs.batch(np.array([0])))
        draw.heatmap(A.T, ax, rows=question, columns=passage, limit=limit)
        ax.plot(*np.nonzero(equal), "o", color=draw.RED, fillstyle="none", ms=14)
        ax.set(title=name, ylabel="question")
    axes[1].set_xlabel("passage (a red circle marks two equal tokens)")


draw_cross_attention(untrained, limit=0.15)
draw.show(
    "Cross-attention before training. With the published start, the weights are nearly "
    "uniform. With the identity start, they are higher between equal tokens."
)

# %% [markdown]
# The picture shows one example. To fit the page, the table is transposed, so here each *row* sums to 1.
#
# With the published start, equal tokens get no more attention than other tokens. A passage has about 25 tokens, and
# about 2 of them are equal to the question token, which gives $2/25 = 0.08$. With the identity start, equal tokens get
# three or four times as much. So this model attends to the right name before its first step of training.
#
# ## Train it twice
#
# We use the training loop of lesson 5, with Adam and gradient clipping from lesson 6. The learning rate rises during
# the first 20 steps, and falls during the last 20. Both models see the same 100 batches of 16 examples. **This cell
# takes about half a minute.**


# %%
def train_step(model, adam, lr, batch, starts, ends):
    adam.zero_grad()
    L = spans.span_loss(model(batch), starts, ends, batch.passage_mask)
    L.backward()
    nn.clip_grad_norm_(model.parameters(), 5)
    adam.lr = lr
    adam.step()
    return L.item()


def fit(identity_start, seed=0, steps=100, size=16):
    """Make a new model and train it. Returns the model, and the loss of each step."""
    model = new_model(identity_start, seed)
    adam, losses = nn.Adam(model.parameters(), betas=(0.9, 0.98)), []
    for step in range(steps):
        examples = np.arange(step * size, (step + 1) * size) % len(train)
        batch = train_inputs.batch(examples)
        # The right answer is often called the "gold" answer.
        starts, ends = np.array([train_tokens.gold_span(e) for e in examples]).T
        lr = 1e-3 * min((step + 1) / 20, 1, (steps - step) / 20)
        losses.append(train_step(model, adam, lr, batch, starts, ends))
    return model, losses


trained, curves = {}, {}
trained["published start"], curves["published start"] = fit(identity_start=False)
trained["identity start"], curves["identity start"] = fit(identity_start=True)

# %% tags=["figure"]
for name, curve in curves.items():
    plt.plot(curve, label=name)
plt.xlabel("step")
plt.ylabel("loss on the batch")
plt.ylim(bottom=0)
plt.legend()
draw.show(
    "The loss during 100 steps. With the published start it stops falling a little "
    "above 2. With the identity start it falls below 1."
)

# %% [markdown]
# At first, both models learn. Then the loss of the published start stays a little above 2, while the loss of the
# identity start falls below 1. (This loss cannot reach 0. Exercise 1 shows why.)
#
# What has the first model not learned? Let us decode its answers to the 200 validation questions. We also count one
# kind of error: the answer is the right kind of fact, but about the wrong person.


# %%
def answers_of(model):
    """For each validation question: where its answer begins and stops in the text."""
    with nn.no_grad():
        log_p = model(validation_inputs.batch(np.arange(len(validation)))).data
    for example in range(len(validation)):
        i, j, _ = spans.best_span(log_p[example])
        offsets = validation_tokens.offsets(example)  # where each token is in the text
        yield offsets[i][0], offsets[j][1]


def is_about_the_wrong_person(r, begin):
    sentences = [sentence.split() for sentence in r.passage.split(". ")]
    chosen = sentences[r.passage.count(".", 0, begin)]
    right = sentences[r.passage.count(".", 0, r.answer_start)]
    # Word 0 of a sentence is the name. Word 1, such as "lives", is the kind of fact.
    return chosen[0] != right[0] and chosen[1] == right[1]


print(f"{'':16} exact match     F1   wrong person")
for name, model in trained.items():
    predictions, wrong_person = {}, 0
    for r, (begin, stop) in zip(validation, answers_of(model)):
        predictions[r.id] = r.passage[begin:stop]
        wrong_person += is_about_the_wrong_person(r, begin)
    result = squad_score.score(validation, predictions)
    print(f"{name:16} {result['exact_match']:10.0f}% {result['f1']:5.0f}%", end=" ")
    print(f"{wrong_person / len(validation):14.0%}")

print()
for name, model in trained.items():
    print(f"{name:16} weight on equal tokens: {weight_on_equal_tokens(model):.2f}")

# %% tags=["figure"]
draw_cross_attention(trained, limit=0.6)
draw.show(
    "Cross-attention after training. With the published start, the name in the "
    "question still does not attend to the same name in the passage. With the identity "
    "start, it does."
)

# %% [markdown]
# The identity start answers nearly every question correctly, and its attention to equal tokens has become stronger.
#
# The published start answers about half of them correctly. It has learned to find a year or a town, but it chooses
# between the two people at random. Its cross-attention still does not find the name. The loss agrees with this. A
# random choice between two tokens adds $\log 2$ to the loss for the span's start, and again to the loss for its end.
# The total, $2 \log 2 \approx 1.4$, is about the distance between the two curves.
#
# The probable reason is that the model must learn two things together. The cross-attention must match the name, and the
# later layers must use that match. Neither lowers the loss without the other, so each gets only a small gradient while
# the other is missing. The identity start provides the match, so the later layers get a useful gradient from the first
# step.
#
# This experiment has limits. It shows which start learns *sooner*, on a task that we designed to need matching. It does
# not show which start is better after long training. The authors trained from the published start for 54 epochs on
# SQuAD, and reached an F1 of 77.6 and an exact match of 67.6. Also, we ran each start only once. With another `seed` in
# `fit`, the two curves will separate at another step.
#
# ## Train on parts of the passages
#
# A step of training takes time for every token that it reads. But each example has only two targets, a start and an
# end, even if its passage is very long. A passage of SQuAD has about 140 tokens, and most of them are not related to
# the question.
#
# So at the start of training, we can use only a *window* of each passage: a short part that contains the answer. (This
# is not the window of a convolution.) In the same time, a step then sees several times more questions. We must choose
# the window at random. If the answer were always in the middle of the window, the model would learn to choose the
# middle.
#
# To try this, we need longer passages. We make each one by joining four short passages. The cell prints three random
# windows of 15 tokens for one question.


# %%
def long_example(k):
    """Example k, with three other passages placed before or after its own."""
    r, others = train[k], [other.passage for other in train[k + 1 : k + 4]]
    before = "".join(passage + " " for passage in others[: k % 4])
    after = "".join(" " + passage for passage in others[k % 4 :])
    answer_start = len(before) + r.answer_start
    text = before + r.passage + after
    return Reading(str(k), text, r.question, r.answers, answer_start)


long_examples = [long_example(k) for k in range(len(train) - 3)]
long_tokens = Tokens(long_examples[:-110])  # for training
long_inputs = Inputs(long_tokens, lexicon, glove=None)
long_validation = Inputs(Tokens(long_examples[-100:]), lexicon, glove=None)
lengths = np.array([len(passage) for passage in long_tokens.passages])
gold_spans = np.array([long_tokens.gold_span(k) for k in range(len(lengths))])

print(f"A passage now has about {lengths.mean():.0f} tokens.")
print("Question:", long_examples[1].question)
three_times = [1, 1, 1]  # example 1
rng = np.random.default_rng(0)
for begin, stop in draw_windows(lengths[three_times], gold_spans[three_times], 15, rng):
    print(" ", *(long_tokens.spellings[t] for t in long_tokens.passages[1][begin:stop]))

# %% [markdown]
# Now we train three models: on whole passages, on windows of 20 tokens, and first on windows and then on whole
# passages. Each model gets 60 steps of about 500 tokens, so the work is the same. We always measure F1 on whole
# passages.
#
# **Predict** which model will be best. Then run the cell. **It takes about half a minute.**


# %% tags=["predict"]
def fit_on_windows(name, widths, tokens_per_step=500):
    """`widths` has the width of the windows for each step."""
    model = new_model(identity_start=True)
    adam = nn.Adam(model.parameters(), betas=(0.9, 0.98))
    rng, seen = np.random.default_rng(0), 0
    for step, width in enumerate(widths):
        # A whole passage has about 95 tokens, and a question has about 5.
        size = tokens_per_step // (min(width, 95) + 5)
        examples = np.arange(seen, seen + size) % len(lengths)
        seen += size
        windows = draw_windows(lengths[examples], gold_spans[examples], width, rng)
        starts, ends = (gold_spans[examples] - windows[:, :1]).T  # inside the window
        lr = 1e-3 * min((step + 1) / 15, 1, (len(widths) - step) / 30)
        train_step(model, adam, lr, long_inputs.batch(examples, windows), starts, ends)
    score = evaluate(model, long_validation)["f1"]
    print(f"{name:22}{seen:5} questions seen, F1 {score:3.0f}%")


WHOLE = 1000  # wider than any passage
fit_on_windows("whole passages", [WHOLE] * 60)
fit_on_windows("windows", [20] * 60)
fit_on_windows("windows, then whole", [20] * 45 + [WHOLE] * 15)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# With windows, the model sees four times as many questions for the same work. But windows alone are not reliable. A
# window contains few wrong answers, and its positions are all small numbers. So whole passages are new to that model. A
# short last stage on whole passages solves both problems.
#
# These runs are very short, so even small differences in rounding change the scores a lot. We have seen 45%, 75% and
# 95% in one run of this cell, and 62%, 49% and 76% in another. The third method was the best in both.
#
# </details>
#
# A *preset* is a named group of settings. The flag `--preset fast` uses this method on SQuAD: first windows of 32
# tokens, then windows of 72, and then whole passages. The code is in `data/windows.py`. That preset also uses the
# optimiser Muon, from the optional section of lesson 6.
#
# ## A reader that was trained on real data
#
# The course includes a pretrained FABIR, which means one that is already trained. We call it the *reader*. It learned
# from the questions of SQuAD for nine epochs, from the identity start. It has never seen the passage below. Add some
# questions of your own.

# %%
reader = fabir.load("pretrained")
story = (
    "The bridge was designed by Maria Keller and opened in 1932. "
    "A storm closed it in 1950 for three weeks."
)
my_questions = [
    "Who designed the bridge?",
    "When was the bridge opened?",
    "When was it closed?",
    "When was it shut?",
    "How long was it closed for?",
    "Who painted the bridge?",
]
for my_question in my_questions:
    reply = reader.ask(my_question, story)
    print(f"{my_question:30} {reply.answer:16} {reply.probability:4.0%}")

# %% [markdown]
# The reader chooses the right year for each question. But look at the last answer. The passage does not say who painted
# the bridge, and the reader still gives a name. Each softmax is over the tokens of the passage, so the model has no way
# to say "the answer is not here".
#
# How does it choose between the two years? FABIR has four cross-attentions: one in the reduction layer, and one in each
# processing layer. In the interactive figure, choose a word of the question, and see which words of the passage get its
# attention. Compare "When" with "closed", and compare the first layer with the last.

# %% tags=["figure"]
interactive.reader_attention(reader, "When was it closed?", story)

# %% [markdown]
# The next picture shows the first and the last cross-attention for all the words of this question together. The
# probabilities $p$ and $p'$ are below them.

# %% tags=["figure"]
one_example = reader.prepare([Reading("", story, "When was it closed?", (), 0)])
blocks = {"first": reader.model.reduction.exchange.cross}
blocks["last"] = reader.model.layers[-1].exchange.cross
one_batch = one_example.batch(np.array([0]))
with nn.no_grad():
    [start_and_end] = np.exp(reader.model(one_batch).data)
story_tokens, question_tokens = (
    [one_example.tokens.spellings[token] for token in ids[0]]
    for ids in (one_example.tokens.passages, one_example.tokens.questions)
)
fig, axes = plt.subplots(3, 1, figsize=(8, 6), sharex=True, height_ratios=[5, 5, 2])
for ax, (name, block) in zip(axes, blocks.items()):
    [A] = attention_of(block, reader.model, one_batch)  # (passage, question)
    draw.heatmap(A.T, ax, rows=question_tokens, columns=story_tokens)
    ax.set(title=f"the {name} cross-attention")
draw.heatmap(start_and_end, axes[2], rows=["start", "end"], columns=story_tokens)
axes[2].set(title="the probabilities $p$ and $p'$")
draw.show(
    "The reader's attention for the question When was it closed. In the first layer, "
    "words attend to equal words, and When attends to the years. In the last layer, "
    "all the rows are similar. The start and the end are most probable at 1950."
)

# %% [markdown]
# The first layer still does what the identity start gave it: "was", "it" and "closed" each attend to the same word in
# the passage. It has also learned something new. "When" is not in the passage, and it attends to the two years and to
# the "in" before each year.
#
# In the last layer, all the rows are nearly the same, so all the words of the question attend to the same places. That
# layer attends to the possible answers, and it attends more to the wrong year than to the right one. But the model
# still chooses 1950. So an attention weight does not tell you what the model will answer. The value that a token
# receives can lower its score as well as raise it.
#
# ## From a paragraph to a whole document
#
# The reader was trained on paragraphs of about 140 tokens. An article can have forty of them, and many contain a date
# or a name that looks like an answer. The cost of attention also grows with the square of the length. So we search
# first, and read afterwards. We cut the document into *pieces* of about 140 tokens. They overlap by half, so that each
# short answer is complete in at least one piece.
#
# Each piece then gets a score for the words that it shares with the question. The usual formula is called *BM25*.
# Suppose that there are $N$ pieces, and that a word occurs in $n$ of them. In a piece of average length that has it $f$
# times, the word adds
#
# $$
# \log \Big( 1 + \frac{N - n + 0.5}{n + 0.5} \Big) \cdot \frac{2.2 \, f}{f + 1.2}.
# $$
#
# The first factor, `idf` in the code, is large for a rare word. The second is 1 for $f = 1$, and never reaches 2.2. So
# a word that is repeated adds only a little more. The code also lowers the score of a long piece. The reader adds the
# same kind of score for the piece's best sentence.

# %%
lessons.show(documents.bm25)

# %% [markdown]
# Our document is 60 generated passages, joined into one text. We ask the reader about each of the five best pieces.
#
# **Predict:** the question is "Where does Zuvopi live?". Which of its words adds most to the score? What will the
# reader answer from a piece that does not contain the name? Then run the cell.

# %% tags=["predict"]
_, sixty = reading.generate(train=1, validation=60)
document, asked = " ".join(r.passage for r in sixty), sixty[3]
print(asked.question, "The right answer is", asked.answers[0])
for begin, stop, bm25 in documents.Document(document).best(asked.question):
    in_piece = reader.ask(asked.question, document[begin:stop])
    print(f"BM25 {bm25:4.1f}: {in_piece.answer:8} {in_piece.probability:4.0%}")
print("From the whole document:", reader.ask(asked.question, document).answer)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The name is rare, so the two pieces that contain it have much higher scores. The word "lives" is in almost every
# piece, and adds almost nothing. From the other pieces the reader still gives a town, and its probability can be as
# high as for the right answer. Each softmax is over one piece, so it cannot say that this is the wrong piece.
#
# </details>
#
# So the probability alone cannot choose among the pieces. For a long text, `reader.ask` takes the answer with the
# highest $\log (p_i \, p'_j) + 0.4 \cdot \text{BM25}$. It needs no new training.
#
# ## Train on the real data
#
# Run each of these commands in a new cell. The first trains on the whole generated task. The second downloads SQuAD and
# GloVe, and trains for two epochs with the fast preset, which takes much longer. The third asks that model a question.
#
# ```sh
# !python -m models.fabir train
# !python -m models.fabir train --squad --glove --preset fast --out runs/squad
# !python -m models.fabir ask runs/squad "Who owns goats?" --passage "Ada owns goats."
# ```
#
# Add `--no-identity-start` to train from the published start. Use `--preset paper` for all the authors' settings.
#
# ## Summary
#
# - Two softmaxes over the tokens choose the start and the end. Decoding finds the best pair with $i \le j$.
# - Exact match and F1 compare the words of the answer with the right words.
# - For a long document, search for the best pieces first, and read only those.
# - The initial weights and the order of training can greatly change how soon a model learns.
#
# ## Exercises
#
# ### Exercise 1 (derive): the lowest possible loss
#
# 1. The loss is lowest where its gradient is 0. Set $dz = 0$ and $dz' = 0$, and find $p$ and $p'$.
# 2. Write that lowest loss as a formula in $u$, $u'$ and $U$.
# 3. Compute its value for a long answer in the middle of a passage. There $u = y$ and $u' = y'$. The cell that defines
#    `target` prints the values of $y$.
#
# <details><summary>Hint</summary>
#
# Put your $p$ and $p'$ into the formula of step 1. For part 3, the five largest terms of each sum are enough. As always
# in this course, $\log$ is the natural logarithm.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* $U p_i - u_i = 0$ gives $p_i = u_i / U$. These numbers sum to 1, as probabilities must. In the
# same way, $p'_j = u'_j / U$.
#
# *Part 2.*
#
# $$
# L_{\min} = -\sum_i u_i \log \frac{u_i}{U} - \sum_j u'_j \log \frac{u'_j}{U}.
# $$
#
# *Part 3.* For a long answer, $U = 1$. Each of the two sums is
#
# $$
# \begin{aligned}
# & -0.9 \log 0.9 - 2 \cdot 0.0476 \log 0.0476 - 2 \cdot 0.0024 \log 0.0024 \\
# & \approx 0.095 + 0.290 + 0.029 = 0.414.
# \end{aligned}
# $$
#
# So the lowest loss is 0.83. For an answer of one token, the same formula gives 0.44. The answers in our task have one
# to three tokens, so the identity start came close to the lowest possible loss. With label smoothing, a loss that does
# not reach 0 is normal.

# %% [markdown]
# ### Exercise 2 (write): highlight the answer
#
# Suppose that we want to colour each token of a passage by the probability that it is *inside* the answer. Token $t$ is
# inside the span from $i$ to $j$ if $i \le t \le j$. We count all the pairs with $i \le j$, with no limit on the
# length. Their probabilities sum to less than 1, so we divide by that sum:
#
# $$
# \text{inside}_t = \frac{\sum_{i \le t \le j} p_i \, p'_j}{\sum_{i \le j} p_i \, p'_j}.
# $$
#
# The arrays `p` and `p_end` have the shape (n,). Return an array of the same shape. Use only NumPy. An answer with
# loops passes the check. But try to write one that has no loop and no $n \times n$ table.
#
# <details><summary>Hint</summary>
#
# For a fixed $t$, the condition on $i$ and the condition on $j$ are separate. So the numerator is a product of two
# sums. Both are cumulative sums, and `span_loss` shows how to compute such a sum from the end. You can shorten the
# denominator in the same way as we shortened the loss in step 1.
#
# </details>


# %%
def chance_inside(p, p_end):
    # BEGIN SOLUTION
    started = np.cumsum(p)  # Σ p[i] over i ≤ t
    not_ended = np.cumsum(p_end[::-1])[::-1]  # Σ p′[j] over j ≥ t
    return started * not_ended / np.sum(p * not_ended)
    # END SOLUTION


lessons.check("chance_inside", chance_inside)

# %% [markdown]
# ### Exercise 3 (try and explain): half of the identity start
#
# The identity start makes two changes. Are both needed? The function below makes a new model with the published start.
# Then it applies one change or both changes to the first cross-attention. It does no training, and it returns the
# attention weight on equal tokens.
#
# Predict the result for each change alone. Then try them, with several seeds. Does each change give half of the effect?
#
# <details><summary>Hint</summary>
#
# Suppose that equal tokens have the score $s$ in every head, and that all the other pairs have the score 0. Use the
# formula of lesson 13 to write $C_h[i, j]$ for a pair of equal tokens. With a random kernel, is it positive or
# negative?
#
# </details>


# %%
def half_start(copy_the_queries, identity_kernel, seed):
    model = new_model(identity_start=False, seed=seed)
    block = model.reduction.exchange.cross
    if copy_the_queries:
        block.k.weight.data = block.q.weight.data.copy()
    if identity_kernel:
        block.K.data *= 0.1
        block.K.data[:, :, 0, 2] += np.eye(4)
    return weight_on_equal_tokens(model)


print(f"{half_start(copy_the_queries=True, identity_kernel=True, seed=0):.2f}")

# %% tags=["solution"]
print("only the copy:  ", *(f"{half_start(True, False, s):.2f}" for s in range(4)))
print("only the kernel:", *(f"{half_start(False, True, s):.2f}" for s in range(4)))
print("both:           ", *(f"{half_start(True, True, s):.2f}" for s in range(4)))

# %% [markdown] tags=["solution"]
# **Solution.** No. Each change alone has only a small effect.
#
# With only the identity kernel, $C \approx S$. But $W_q$ and $W_k$ are independent, so $S$ is no higher for equal
# tokens. The weight stays near 0.08, which is what we expect by chance.
#
# With only the copy, a pair of equal tokens has a high score $s$ in every head. But the kernel turns that into
# $C_h[i, j] = s \sum_g K[h, g, 0]$, and a sum of four random weights is negative half of the time. So some heads attend
# to the equal token, and other heads avoid it. Which heads do which depends on the seed. The other offsets of the
# kernel also move the high score to the neighbouring words of the question. The information about the match is still
# there, but the mean attention weight is much lower than with both changes.

# %% [markdown]
# ## The project: the backward pass of the LSTM
#
# You have now seen the derivation of every gradient in two published models. In this project, you derive the gradients
# of a new layer yourself. It is in neither model, and `nn` does not have it.
#
# The layer is the *long short-term memory*, or *LSTM*, of Hochreiter and Schmidhuber. We use the version with a forget
# gate, which Gers, Schmidhuber and Cummins added. Like the GRU, it reads one word at a time. But it keeps two vectors:
# the *cell* $c$, which is its memory, and the *state* $h$, which is its output. (This is not a cell of a notebook.)
#
# The picture shows one step. The cell follows the red line along the top. Three gates control it:
#
# - The *forget gate* $f$ decides how much of the old cell is kept.
# - The *input gate* $i$ decides how much of the candidate $g$ is added to the cell.
# - The *output gate* $o$ decides how much of the new cell goes into the new state.

# %% tags=["figure"]
draw_lstm_step()
draw.show(
    "One step of an LSTM. The old cell is multiplied by the forget gate, and the "
    "candidate times the input gate is added. The new cell goes to the next step. Its "
    "tanh times the output gate is the new state."
)

# %% [markdown]
# The word vector $x$ has the width $D$. The state and the cell have the width $H$. As in lesson 8, $\sigma$ is the
# sigmoid, $\circ$ multiplies element by element, and $v = [h, x]$ joins the two vectors. One matrix product computes
# the inputs of the three gates and of the candidate. We cut its result into four parts of $H$ numbers, in the order
# $i$, $f$, $g$, $o$:
#
# $$
# \begin{aligned}
# a &= W v + b = [a_i, a_f, a_g, a_o] \\
# i &= \sigma(a_i) && \text{the input gate} \\
# f &= \sigma(a_f) && \text{the forget gate} \\
# g &= \tanh(a_g) && \text{the candidate} \\
# o &= \sigma(a_o) && \text{the output gate} \\
# c_{\text{new}} &= f \circ c + i \circ g && \text{the new cell} \\
# h_{\text{new}} &= o \circ \tanh(c_{\text{new}}) && \text{the new state}
# \end{aligned}
# $$
#
# Here is the forward pass. You will write the backward pass in three exercises.


# %%
def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def lstm_step(x, h, c, W, b):
    """x is (D,), h and c are (H,), W is (4H, H + D) and b is (4H,)."""
    v = np.concatenate([h, x])
    a_i, a_f, a_g, a_o = np.split(W @ v + b, 4)
    i, f, g, o = sigmoid(a_i), sigmoid(a_f), np.tanh(a_g), sigmoid(a_o)
    c_new = f * c + i * g
    h_new = o * np.tanh(c_new)
    return h_new, c_new, (v, c, i, f, g, o, c_new)


def lstm(X, h, c, W, b):
    """X is (T, D), for T words. Returns the states (T, H), and what each step saved."""
    states, saved = [], []
    for x in X:
        h, c, values = lstm_step(x, h, c, W, b)
        states.append(h)
        saved.append(values)
    return np.array(states), saved


# %% [markdown]
# ### Exercise 4 (derive): one step, on paper
#
# You are given two upstream gradients. One is $dh_{\text{new}}$. The other is $dc_{\text{later}}$, the gradient that
# the next step sends back to $c_{\text{new}}$.
#
# 1. Find $dx$, $dh$, $dc$, $dW$ and $db$.
# 2. Along which path can a gradient travel back through many steps without becoming small? What is it multiplied by at
#    each step?
#
# <details><summary>Hint: where to begin</summary>
#
# Go through the formulas from the last to the first, as lesson 8 did for the GRU. Before you use the gradient of
# $c_{\text{new}}$, look at the picture and count the places to which $c_{\text{new}}$ goes.
#
# </details>
#
# <details><summary>Hint: the matrix product</summary>
#
# The forward pass cuts $a$ into four parts. So the backward pass joins their four gradients, in the same order, into
# one $da$ of $4H$ numbers. Then use the rule for $a = W v + b$. The forward pass joins $h$ and $x$, so the backward
# pass cuts $dv$ into two parts.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Step 1: the new state.* $h_{\text{new}} = o \circ \tanh(c_{\text{new}})$ is a product, so
# $do = dh_{\text{new}} \circ \tanh(c_{\text{new}})$. The gradient of the other factor goes through the $\tanh$ to
# $c_{\text{new}}$. But the next step also uses $c_{\text{new}}$, so we add two paths:
#
# $$
# dc_{\text{new}} = dc_{\text{later}} + dh_{\text{new}} \circ o \circ \big( 1 - \tanh(c_{\text{new}})^2 \big).
# $$
#
# *Step 2: the new cell.* $c_{\text{new}} = f \circ c + i \circ g$ has two products. The gradient of each factor is
# $dc_{\text{new}}$ times the other factor:
#
# $$
# \begin{aligned}
# df &= dc_{\text{new}} \circ c, \qquad & dc &= dc_{\text{new}} \circ f, \\
# di &= dc_{\text{new}} \circ g, & dg &= dc_{\text{new}} \circ i.
# \end{aligned}
# $$
#
# *Step 3: the activation functions.* Then join the four results, $da = [da_i, da_f, da_g, da_o]$.
#
# $$
# \begin{aligned}
# da_i &= di \circ i \circ (1 - i) \\
# da_f &= df \circ f \circ (1 - f) \\
# da_g &= dg \circ (1 - g^2) \\
# da_o &= do \circ o \circ (1 - o)
# \end{aligned}
# $$
#
# *Step 4: the matrix product.* $dW = da \, v^\top$, $db = da$ and $dv = W^\top da$. The first $H$ numbers of $dv$ are
# $dh$, and the others are $dx$.
#
# *Part 2.* It is the red line of the picture, $dc = dc_{\text{new}} \circ f$. At each step the gradient is multiplied
# only by the forget gate. There is no matrix and no derivative of $\tanh$ on this path. While $f$ stays near 1, the
# gradient stays almost the same. In the GRU, the factor $1 - z$ has the same role.

# %% [markdown]
# ### Exercise 5 (write): one step, in code
#
# Write the backward function of `lstm_step`. The argument `dh_new` is $dh_{\text{new}}$, and `dc_later` is
# $dc_{\text{later}}$. Both have the shape (H,). The argument `saved` is the third value that `lstm_step` returned.
#
# Return `dx, dh, dc, dW, db`, with the shapes of `x`, `h`, `c`, `W` and `b`. Use only NumPy.
#
# <details><summary>Hint</summary>
#
# Begin with `v, c, i, f, g, o, c_new = saved`. The saved `i`, `f`, `g` and `o` are the outputs of their activation
# functions. But `c_new` is the input of its $\tanh$. You will need `np.concatenate` and `np.outer`.
#
# </details>


# %%
def lstm_step_backward(dh_new, dc_later, saved, W):
    # BEGIN SOLUTION
    v, c, i, f, g, o, c_new = saved
    tanh_c = np.tanh(c_new)
    do = dh_new * tanh_c  # step 1
    dc_new = dc_later + dh_new * o * (1 - tanh_c**2)
    df, dc, di, dg = dc_new * c, dc_new * f, dc_new * g, dc_new * i  # step 2
    da_i, da_f, da_o = di * i * (1 - i), df * f * (1 - f), do * o * (1 - o)  # step 3
    da_g = dg * (1 - g**2)
    da = np.concatenate([da_i, da_f, da_g, da_o])
    dv = W.T @ da  # step 4
    H = len(c)
    return dv[H:], dv[:H], dc, np.outer(da, v), da
    # END SOLUTION


lessons.check("lstm_step_backward", lstm_step_backward)

# %% [markdown]
# ### Exercise 6 (write): all the steps
#
# Write the backward function of `lstm`. The array `dstates` has the shape (T, H). It is the upstream gradient of all
# the states that `lstm` returned. The argument `saved` is the list that `lstm` returned.
#
# Return `dX, dh0, dc0, dW, db`, which are the gradients of the five arguments of `lstm`. Call your own
# `lstm_step_backward`, so finish exercise 5 first.
#
# <details><summary>Hint</summary>
#
# Go from the last word to the first, and pass *two* gradients from each step to the step before it. What are their
# values before the loop starts? A state is used by the next step, and it is also an output. A cell is used only by the
# next step. The weights are used by every step.
#
# </details>


# %%
def lstm_backward(dstates, saved, W):
    # BEGIN SOLUTION
    dh, dc = np.zeros((2, dstates.shape[1]))  # no step comes after the last word
    dX, dW, db = [], 0, 0
    for t in reversed(range(len(saved))):
        dx, dh, dc, dW_t, db_t = lstm_step_backward(dstates[t] + dh, dc, saved[t], W)
        dX.append(dx)
        dW, db = dW + dW_t, db + db_t
    return np.array(dX[::-1]), dh, dc, dW, db
    # END SOLUTION


lessons.check("lstm_backward", lstm_backward)

# %% [markdown]
# ## Check the project without our answer
#
# The two checks above compare your functions with ours. When you invent a new layer, there will be no answer to compare
# with. But you do not need one. Make the layer an op of the engine, and run the gradient check of lesson 1.


# %%
def lstm_op(X, h0, c0, W, b):
    states, saved = lstm(X.data, h0.data, c0.data, W.data, b.data)

    def backward(dstates):
        return tuple(np.array(d) for d in lstm_backward(dstates, saved, W.data))

    return nn.record(states, (X, h0, c0, W, b), backward)


def check_lstm():
    rng = np.random.default_rng(0)
    shapes = [(5, 2), 3, 3, (12, 5), 12]  # T = 5, D = 2 and H = 3
    inputs = [nn.Tensor(rng.standard_normal(s), requires_grad=True) for s in shapes]
    print(nn.gradcheck(lstm_op, *inputs))


try:
    check_lstm()
except NotImplementedError:
    print("Run this cell again when you have finished exercises 5 and 6.")
except Exception as error:
    print(f"{type(error).__name__}: {error}")
