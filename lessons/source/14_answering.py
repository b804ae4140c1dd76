# %% [markdown]
# # 14. Answering
#
# **You need:** the softmax and its loss (lesson 4), Adam (6), and lessons 12 and 13. The project needs the GRU (8).
# **Time:** about two hours, and two more for the project.
#
# After lesson 13, each token of the passage has a vector of 100 numbers that knows about the question. The answer is a
# *span* of the passage: the tokens from a start $i$ to an end $j$, both included. A passage of 400 tokens has 80,200
# spans, and the next passage has others, so we cannot make each span a class.
#
# **How can a network choose a span, and learn from choosing the wrong one?**
#
# When we have answered that, we shall train the whole model twice, and see it fail once.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data import squad_score
from data.examples import Reading
from data.synthetic import reading
from data.windows import draw_windows
from lessons import draw
from models import fabir
from models.fabir import spans
from models.fabir.answers import evaluate
from models.fabir.config import Config
from models.fabir.inputs import Inputs, Lexicon, Tokens
from models.fabir.model import Fabir
from models.fabir.selector import Selector

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Two pointers
#
# Choose the two ends separately. Give every token two scores, $z_i$ for "the answer starts here" and $z'_i$ for "it
# ends here". Take the softmax of each over the *tokens*, and let a span's probability be the product:
#
# $$
# p = \mathrm{softmax}(z), \qquad p' = \mathrm{softmax}(z'), \qquad P(\text{from } i \text{ to } j) = p_i \, p'_j.
# $$
#
# So $2n$ scores rate every span of $n$ tokens. Here are two made-up pointers, and the table of their products.

# %%
words = ["Bo", "owns", "a", "farm", ".", "Ada", "owns", "goats", "."]
p = np.array([0.01, 0.01, 0.35, 0.15, 0.01, 0.01, 0.01, 0.44, 0.01])
p_end = np.array([0.01, 0.01, 0.01, 0.60, 0.01, 0.01, 0.01, 0.33, 0.01])

fig, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2))
left.bar(np.arange(9) - 0.2, p, 0.4, label="start, $p$")
left.bar(np.arange(9) + 0.2, p_end, 0.4, label="end, $p'$")
left.set_xticks(range(9), words, rotation=45)
left.set(xlabel="token", ylabel="probability")
left.legend()
names = {"rows": words, "columns": words, "xlabel": "end $j$", "ylabel": "start $i$"}
draw.heatmap(np.outer(p, p_end), right, title=r"$p_i \, p'_j$", **names)
right.plot(np.repeat(np.arange(10), 2)[:-1] - 0.5, np.repeat(np.arange(10), 2)[1:] - 0.5, color=draw.GREY)
right.text(1.8, 5.3, "ends before\nit starts", ha="center", va="center", color=draw.GREY)
plt.show()

# %% [markdown]
# The likeliest start is "goats" and the likeliest end is "farm". Together they make the darkest cell, which is no span
# at all. So we must not take each pointer's best. To *decode* is to find the best cell with $i \le j$. FABIR also
# limits an answer to 15 tokens.


# %%
def decode(p, p_end):
    allowed = [(i, j) for i in range(len(p)) for j in range(i, min(i + 15, len(p)))]
    return max(allowed, key=lambda span: p[span[0]] * p_end[span[1]])


i, j = decode(p, p_end)
print(words[i : j + 1], f"{p[i] * p_end[j]:.2f}")

# %% [markdown]
# The scores come from the *selector*. It is two convolutions along the passage, each 9 tokens wide, with a relu between
# them: from 100 channels to 32, and then to 2. So a token's scores depend on the 8 tokens to either side. Padding is
# masked twice, as in lesson 13. Below it is the model's decoder, which adds logarithms where we multiplied.

# %%
lessons.show(Selector.forward)
lessons.show(spans.best_span)

# %%
for _ in range(50):
    p, p_end = rng.dirichlet(np.ones(40), 2)  # two random distributions over 40 tokens
    assert spans.best_span(np.log([p, p_end]))[:2] == decode(p, p_end)
print("The same span, 50 times.")

# %% [markdown]
# ## The loss
#
# If the right span runs from $s$ to $e$, lesson 4's loss would be $-\log (p_s \, p'_e)$. But "farm" for "a farm" is
# hardly a mistake, so the authors soften the target. The start's target $y$ is 0.9 at $s$, and the other tokens share
# 0.1 in proportion to $\exp(-(i - s)^2)$. The end's target $y'$ is made in the same way around $e$.


# %%
def target(right, n):
    near = np.exp(-((np.arange(n) - right) ** 2.0))
    near[right] = 0
    y = 0.1 * near / near.sum()
    y[right] = 0.9
    return y


print(target(3, n=7))

# %% [markdown]
# Every span, with $i \le j$, then adds its own $-\log(p_i \, p'_j)$ to the loss, weighted by the product of its
# targets:
#
# $$
# L = -\sum_{i \le j} y_i \, y'_j \, \log (p_i \, p'_j).
# $$
#
# That is about $n^2 / 2$ terms, but they collapse. **Step 1: split the logarithm** into $\log p_i + \log p'_j$. In the
# first half nothing but $y'_j$ depends on $j$, so sum over $j$ first. In the second half, sum over $i$ first:
#
# $$
# L = -\sum_i u_i \log p_i - \sum_j u'_j \log p'_j, \qquad
# u_i = y_i \sum_{j \ge i} y'_j, \qquad u'_j = y'_j \sum_{i \le j} y_i.
# $$
#
# These are two cross-entropies, with the targets $u$ and $u'$. But the targets do not add up to 1. Each adds up to
# $U = \sum_{i \le j} y_i \, y'_j$, which lacks the pairs that end before they start.
#
# **Step 2: open the softmax.** Since $\log p_i = z_i - \log \sum_l e^{z_l}$, the first half is
#
# $$
# -\sum_i u_i \, z_i + U \log \sum_l e^{z_l}.
# $$
#
# **Step 3: differentiate.** The slope of the first term for $z_i$ is $-u_i$. That of the logarithm is
# $e^{z_i} / \sum_l e^{z_l} = p_i$. The second half has no $z$ in it, and gives the same for $z'$:
#
# $$
# dz_i = U p_i - u_i, \qquad\qquad dz'_j = U p'_j - u'_j.
# $$
#
# We write the forward function with the slow double sum, so that the gradient check tests all three steps.


# %%
def pointers(z):
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)  # (2, n): p and p′


def loss(z, start, end):
    n, (p, p_end) = z.shape[1], pointers(z)
    y, y_end = target(start, n), target(end, n)
    return -sum(y[i] * y_end[j] * np.log(p[i] * p_end[j]) for j in range(n) for i in range(j + 1))


def loss_gradient(z, start, end, U=None):
    n = z.shape[1]
    pairs = np.triu(np.outer(target(start, n), target(end, n)))  # y[i] y′[j] where i ≤ j, and 0 elsewhere
    u = np.array([pairs.sum(axis=1), pairs.sum(axis=0)])  # (2, n): u and u′
    return (U or pairs.sum()) * pointers(z) - u


def check(z, start, end, U=None):
    def op(z):
        return nn.record(loss(z.data, start, end), (z,), lambda dL: (dL * loss_gradient(z.data, start, end, U),))

    try:
        print(nn.gradcheck(op, nn.Tensor(z, requires_grad=True)))
    except AssertionError as error:
        print(error)


z = rng.standard_normal((2, 12))
check(z, start=4, end=4)

# %% [markdown]
# The slip is to remember lesson 4's "prediction minus target", and so to take $U = 1$. We try that on an answer of one
# token, and on an answer of seven.

# %%
check(z, start=4, end=4, U=1)
check(z, start=2, end=8, U=1)

# %% [markdown]
# It fails for the short answer, whose $U$ is about 0.91. For the long one the two targets are so far apart that next to
# no pair ends before it starts, and the wrong formula passes. So test the awkward cases too.
#
# The model's loss is step 1, with running sums for $u$ and $u'$. The engine does steps 2 and 3.

# %%
lessons.show(spans.span_loss)

# %%
for start, end in [(4, 4), (2, 8), (0, 11)]:
    scores = nn.Tensor(z[None], requires_grad=True)  # a batch of one
    L = spans.span_loss(nn.log_softmax(scores), np.array([start]), np.array([end]), np.ones((1, 12), bool))
    L.backward()
    assert np.allclose(L.item(), loss(z, start, end)) and np.allclose(scores.grad[0], loss_gradient(z, start, end))
print("The same loss and the same gradient, for three answers.")

# %% [markdown]
# ## Two F1 scores
#
# A loss is for training. For people there are two scores, each averaged over the questions. *Exact match* is 1 if the
# answer has just the right words, and otherwise 0. *F1* gives credit for a near miss. Count the words that the
# prediction and the right answer have in common. *Precision* is their share of the prediction, and *recall* their share
# of the right answer. F1 is a mean of the two that is high only if both are:
#
# $$
# F_1 = \frac{2 \cdot \text{precision} \cdot \text{recall}}{\text{precision} + \text{recall}}.
# $$
#
# The authors' talk works an example, and gets 0.5714. Let us do so too, and ask the official scorer of SQuAD, the
# Stanford Question Answering Dataset, on which FABIR was tested.


# %%
def f1(predicted, wanted):
    common = sum(min(predicted.count(word), wanted.count(word)) for word in set(predicted))
    precision, recall = common / len(predicted), common / len(wanted)
    return 2 * precision * recall / (precision + recall) if common else 0.0


prediction, answer = "Einstein was a theoretical", "a theoretical physicist"
print(f"ours      {f1(prediction.split(), answer.split()):.4f}")
print(f"official  {squad_score.f1(prediction, answer):.4f}")
lessons.show(squad_score.f1)

# %% [markdown]
# The formula is the same, and the scores are not. We found two words in common, so precision is 2/4 and recall 2/3. The
# official scorer first *normalises* both texts: it lowers the case, and drops the punctuation and the words "a", "an"
# and "the". That leaves one word in common, with precision 1/3 and recall 1/2. Published results use the official
# score. Before you compare two numbers, find out that one program made them both.

# %%
by_hand = f1(["einstein", "was", "theoretical"], ["theoretical", "physicist"])
assert np.isclose(by_hand, squad_score.f1(prediction, answer))
print(f"ours, on the normalised words: {by_hand:.4f}")

# %% [markdown]
# ## The whole model, before training
#
# Now we have every part.

# %%
lessons.show(Fabir.forward)

# %% [markdown]
# We use lesson 12's generated task, and to save time only its short passages, which tell two facts about each of two
# people. The kind of question rules out two of the four sentences. To choose between the other two, the model has to
# match the name, and the names in the validation set are all new.

# %%
train, validation = ([r for r in part if r.passage.count(".") == 4] for part in reading.generate(4000, 500))
tokens, new_tokens = Tokens(train), Tokens(validation[:200])  # the texts, cut into tokens
lexicon = Lexicon.learn(tokens, glove=None)  # the words and characters that get a row
inputs, new_inputs = Inputs(tokens, lexicon, glove=None), Inputs(new_tokens, lexicon, glove=None)


def new_model(identity_start, seed=0):
    nn.manual_seed(seed)
    rows = len(lexicon.words) + 2, len(lexicon.characters) + 2  # with one for padding and one for "unknown"
    return Fabir(*rows, glove_width=None, config=Config(identity_start=identity_start))


rivals = {"published start": new_model(False), "identity start": new_model(True)}
print(f"{sum(weight.size for weight in rivals['identity start'].parameters()):,} weights")
print(validation[0].passage, validation[0].question, sep="\n")

# %% [markdown]
# The two models differ only in how their weights begin. In the *published start* every matrix and kernel is random. The
# *identity start* is this course's own, and makes two changes:
#
# 1. In each cross-attention, the matrix that makes the keys begins as a copy of the one that makes the queries.
# 2. Each attention kernel begins as lesson 13's identity kernel, plus a tenth of its random values.
#
# Why should that matter? Suppose that a word has the vector $x$ in the passage and in the question. Its score against
# itself is
#
# $$
# (W_q \, x) \cdot (W_k \, x) = \sum_c \, (W_q \, x)_c \, (W_k \, x)_c.
# $$
#
# If the two matrices are independent, each term is as likely to be negative as positive, and a word likes itself no
# better than any other. If $W_k = W_q$, every term is a square, and they all add up. The second change lets that score
# through the convolution: a random kernel would multiply it by weights of either sign, and move it to the neighbours.
#
# We can see this without any training. Here is the first cross-attention, the reduction layer's, averaged over its four
# heads. The cells that join two equal tokens are ringed.


# %%
def cross_attention(model, batch):
    block = model.reduction.exchange.cross
    block.seen = []  # asks the block to keep its shares
    with nn.no_grad():
        model(batch)
    [A], block.seen = block.seen, None
    equal = batch.passage[:, :, None] == batch.question[:, None, :]
    return A.mean(axis=1), equal & batch.passage_mask[:, :, None] & batch.question_mask[:, None, :]  # (batch, n, m)


def share_on_equal_tokens(model):
    """Of the question tokens that occur in their passage: how much of their unit goes there, over 32 examples?"""
    A, equal = cross_attention(model, new_inputs.batch(np.arange(32)))
    return A[equal].sum() / equal.any(axis=1).sum()


def draw_cross_attention(limit):
    passage, question = (
        [new_tokens.spellings[t] for t in ids[0]] for ids in (new_tokens.passages, new_tokens.questions)
    )
    fig, axes = plt.subplots(2, 1, figsize=(8, 4.6), sharex=True)
    for ax, (name, model) in zip(axes, rivals.items()):
        [A], [equal] = cross_attention(model, new_inputs.batch(np.array([0])))
        draw.heatmap(A.T, ax, rows=question, columns=passage, limit=limit, title=name, ylabel="question")
        ax.plot(*np.nonzero(equal), "o", color=draw.RED, fillstyle="none", markersize=14)
    axes[1].set_xlabel("passage (the table is drawn on its side, so each row adds up to 1)")
    plt.show()
    for name, model in rivals.items():
        print(f"{name:16} share on equal tokens: {share_on_equal_tokens(model):.2f}")


draw_cross_attention(limit=0.15)

# %% [markdown]
# From the published start, a question's token gives its equals about what it gives any other token: there are some 25
# tokens, about two of them equal, and 2/25 is 0.08. From the identity start it gives them three or four times that.
# This model leans towards the right name before it has taken a step.
#
# ## Train it, twice
#
# The loop is lesson 5's, with Adam and clipping from lesson 6. The rate rises over the first 20 steps and falls over
# the last 20. Both models see the same 100 batches of 16. **This cell takes about half a minute.**


# %%
def fit(model, steps=100, size=16):
    adam, losses = nn.Adam(model.parameters(), betas=(0.9, 0.98)), []
    for step in range(steps):
        examples = np.arange(step * size, (step + 1) * size) % len(train)
        batch = inputs.batch(examples)
        starts, ends = np.array([tokens.gold_span(example) for example in examples]).T
        adam.zero_grad()
        L = spans.span_loss(model(batch), starts, ends, batch.passage_mask)
        L.backward()
        nn.clip_grad_norm_(model.parameters(), 5)
        adam.lr = 1e-3 * min((step + 1) / 20, 1, (steps - step) / 20)
        adam.step()
        losses.append(L.item())
    return losses


for name, model in rivals.items():
    plt.plot(fit(model), label=name)
plt.xlabel("step")
plt.ylabel("loss on the batch")
plt.ylim(bottom=0)
plt.legend()
plt.show()

# %% [markdown]
# Both learn at first. Then the published start levels off a little above 2, while the identity start goes on down to
# below 1. (It cannot reach 0: see exercise 1.) What has the former failed to learn? Let us decode the answers to 200
# new questions, and sort them.

# %%
batch = new_inputs.batch(np.arange(200))
for name, model in rivals.items():
    with nn.no_grad():
        log_p = model(batch).data
    predictions, other_person = {}, 0
    for example, r in enumerate(new_tokens.readings):
        i, j, _ = spans.best_span(log_p[example])
        (begin, _), (_, stop) = new_tokens.offsets(example)[[i, j]]  # from tokens back to characters
        predictions[r.id] = r.passage[begin:stop]
        # The word after a sentence's name, such as "lives" or "owns", says which kind of fact it tells.
        sentences = [r.passage.count(".", 0, place) for place in (begin, r.answer_start)]
        kinds = [r.passage.split(". ")[number].split()[1] for number in sentences]
        other_person += sentences[0] != sentences[1] and kinds[0] == kinds[1]
    scores = squad_score.score(new_tokens.readings, predictions)
    print(f"{name:16} exact match {scores['exact_match']:3.0f}%,  F1 {scores['f1']:3.0f}%,", end="  ")
    print(f"right kind of fact but wrong person {other_person / 200:3.0%}")

# %%
draw_cross_attention(limit=0.6)

# %% [markdown]
# The identity start gets nearly every answer, and has sharpened the match that it was born with. The published start
# gets about half. It knows what a year or a town looks like, but it picks the person as if by tossing a coin, and its
# cross-attention has still not found the name. The loss says the same: a coin costs each of the two pointers
# $\ln 2$, and $2 \ln 2 \approx 1.4$ is about the gap between the curves.
#
# The likely reason is that two things are needed at once. Matching the name is of no use until the later layers act on
# the match, and they have nothing to act on until the name is matched. Each one's gradient is small while the other is
# missing. The identity start supplies the first, so the second has a gradient from the outset.
#
# Do not read too much into this. It shows which start learns sooner, on a task that was made to need matching, and not
# which ends better. The authors trained from the published start, for 54 epochs of SQuAD, and reached an F1 of 77.6 and
# an exact match of 67.6. And these are single runs: try another `seed` in `new_model`, and the curves will part at
# another step.
#
# ## Train on windows
#
# A step costs time for every token that it reads. But an example teaches only two things, a start and an end, however
# long its passage is. A passage of SQuAD has about 140 tokens, and most of them have nothing to do with the question.
#
# So at first, train on a **window**: a short part of the passage that holds the answer. For the same number of tokens,
# a step then sees several times as many questions. The window must be drawn at random. If the answer were always in the
# middle, the model would learn to point at the middle. Here are three windows for one question.

# %%
long_train = []
for k in range(len(train) - 3):  # put each passage among three others
    before = "".join(r.passage + " " for r in train[k + 1 : k + 1 + k % 4])
    after = "".join(" " + r.passage for r in train[k + 1 + k % 4 : k + 4])
    r = train[k]
    long_train.append(Reading(str(k), before + r.passage + after, r.question, r.answers, len(before) + r.answer_start))
long_tokens = Tokens(long_train[:-110])
long_inputs = Inputs(long_tokens, lexicon, glove=None)
long_exam = Inputs(Tokens(long_train[-100:]), lexicon, glove=None)
lengths = np.array([len(passage) for passage in long_tokens.passages])
gold_spans = np.array([long_tokens.gold_span(k) for k in range(len(lengths))])

print(f"{lengths.mean():.0f} tokens in a passage.", long_train[1].question)
for begin, stop in draw_windows(lengths[[1, 1, 1]], gold_spans[[1, 1, 1]], 20, np.random.default_rng(0)):
    print(" ", *(long_tokens.spellings[t] for t in long_tokens.passages[1][begin:stop]))

# %% [markdown]
# Now train three times, with 60 steps of about 500 tokens: on whole passages, on windows, and on windows followed by
# whole passages. The score is always on whole passages. **This cell takes about half a minute.**


# %%
def fit_on_windows(widths, tokens_per_step=500):
    """`widths` has the width of the windows for each step."""
    model, random, seen = new_model(identity_start=True), np.random.default_rng(0), 0
    adam = nn.Adam(model.parameters(), betas=(0.9, 0.98))
    for step, width in enumerate(widths):
        size = tokens_per_step // (min(width, 95) + 5)  # the question has about 5
        examples = np.arange(seen, seen + size) % len(lengths)
        windows = draw_windows(lengths[examples], gold_spans[examples], width, random)
        batch, seen = long_inputs.batch(examples, windows), seen + size
        starts, ends = (gold_spans[examples] - windows[:, :1]).T  # in the window
        adam.zero_grad()
        spans.span_loss(model(batch), starts, ends, batch.passage_mask).backward()
        nn.clip_grad_norm_(model.parameters(), 5)
        adam.lr = 1e-3 * min((step + 1) / 15, 1, (len(widths) - step) / 30)
        adam.step()
    return f"{seen:5} questions seen, F1 {evaluate(model, long_exam)['f1']:3.0f}%"


WHOLE = 1000  # wider than any passage
print("whole passages:      ", fit_on_windows([WHOLE] * 60))
print("windows:             ", fit_on_windows([20] * 60))
print("windows, then whole: ", fit_on_windows([20] * 45 + [WHOLE] * 15))

# %% [markdown]
# For the same work, the windows show the model four times as many questions, and it learns sooner. But windows alone
# are not enough. A window has few wrong answers to reject, and it has no late positions, so whole passages are new to
# that model. A short last stage on whole passages teaches both. These are single runs, so your numbers may differ.
#
# `--preset fast` does the same on SQuAD, with windows of 32 tokens, then of 72, and then whole passages. Its code is in
# `data/windows.py`. It also uses Muon, from lesson 6.
#
# ## Inside a reader that learnt from real data
#
# The course comes with a FABIR called `pretrained`, which learnt from SQuAD's questions about Wikipedia, from the
# identity start and for nine epochs. It has never seen this passage. Ask it some questions of your own.

# %%
trained = fabir.load("pretrained")
story = "The bridge was designed by Maria Keller and opened in 1932. A storm closed it in 1950 for three weeks."
asked = ["Who designed the bridge?", "When was the bridge opened?", "When was it closed?", "When was it shut?"]
asked += ["How long was it closed for?", "Who painted the bridge?"]
prepared = trained.prepare([Reading("", story, question, answers=(), answer_start=0) for question in asked])
for question, answer in zip(asked, trained.answer(prepared)):
    print(f"{question:30} {answer.text:16} {answer.probability:4.0%}")

# %% [markdown]
# It tells the two years apart. But nobody painted the bridge, and it names a painter all the same: each pointer is a
# softmax over the passage, so it has no way to say "the passage does not tell".
#
# To see how it chooses a year, we draw two of its four cross-attentions for one question, above the two pointers.

# %%
first, last = trained.model.reduction.exchange.cross, trained.model.layers[-1].exchange.cross
first.seen, last.seen = [], []
with nn.no_grad():
    [pointers] = np.exp(trained.model(prepared.batch(np.array([2]))).data)
story_tokens, asked_tokens = (
    [prepared.tokens.spellings[t] for t in ids[2]] for ids in (prepared.tokens.passages, prepared.tokens.questions)
)
fig, axes = plt.subplots(3, 1, figsize=(8, 6), sharex=True, height_ratios=[5, 5, 2])
for ax, block, name in zip(axes, (first, last), ("first", "last")):
    [[A]], block.seen = block.seen, None  # (heads, passage, question)
    draw.heatmap(A.mean(axis=0).T, ax, rows=asked_tokens, columns=story_tokens, title=f"the {name} cross-attention")
draw.heatmap(pointers, axes[2], rows=["start", "end"], columns=story_tokens, title="the pointers")
plt.show()

# %% [markdown]
# The first layer still does what the identity start gave it: "was", "it" and "closed" each find themselves. It has also
# learnt something new. "When" is not in the passage, and has gone to the two years and the "in" before each. By the
# last layer the rows are nearly alike, so the question acts as one. That layer looks at the possible answers, and more
# at the wrong year than at the right one. So an attention weight does not say what the model will answer: the values
# that it brings can also count against a word. The pointers choose 1950, and leave a little for 1932.
#
# ## On the real data
#
# These commands are for a terminal. The first trains on the whole generated task. The second downloads SQuAD and GloVe,
# and trains for two epochs with the fast recipe, which takes far longer. The third asks that model a
# question of your own.
#
# ```sh
# python -m models.fabir train
# python -m models.fabir train --squad --glove --preset fast --out runs/squad
# python -m models.fabir ask runs/squad "Who owns goats?" --passage "Bo owns boats. Ada owns goats."
# ```
#
# Add `--no-identity-start` to train from the published start. Use `--preset paper` for the authors' whole recipe.
#
# ## Exercises
#
# ### Exercise 1 (derive): the lowest possible loss
#
# Set the gradient $dz$ to 0, and find the pointer $p$ at which the loss is least. Write that least loss in terms of
# $u$, $u'$ and $U$. Then work it out for a long answer in the middle of a passage, for which $u = y$ and $u' = y'$. The
# values of $y$ are printed under `target`.
#
# <details><summary>Hint</summary>
#
# Put your $p$ and $p'$ into the formula of step 1. For the number, five terms of each sum are enough, and the logarithm
# is the natural one.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** $U p_i - u_i = 0$ gives $p_i = u_i / U$, which does add up to 1. Likewise $p'_j = u'_j / U$. So
#
# $$
# L_{\min} = -\sum_i u_i \log \frac{u_i}{U} - \sum_j u'_j \log \frac{u'_j}{U}.
# $$
#
# For a long answer $U = 1$, and each of the two sums is
#
# $$
# -0.9 \ln 0.9 - 2 \cdot 0.0476 \ln 0.0476 - 2 \cdot 0.0024 \ln 0.0024 \approx 0.095 + 0.290 + 0.029 = 0.414.
# $$
#
# That makes 0.83. For an answer of one token the same formula gives 0.44. Our task has answers of one to three tokens,
# so the identity start ended not far above the floor. With soft targets, a loss that will not go to 0 is no sign of a
# fault.

# %% [markdown]
# ### Exercise 2 (write): highlight the answer
#
# To shade a passage by how sure the model is, we want each token's chance of lying *inside* the answer. Count only the
# pairs with $i \le j$, however long, and scale their probabilities to add up to 1:
#
# $$
# \text{inside}_t = \frac{\sum_{i \le t \le j} p_i \, p'_j}{\sum_{i \le j} p_i \, p'_j}.
# $$
#
# `p` and `p_end` have shape (n,), and so has the result. Use NumPy only. Loops will pass, but try to do without them,
# and without any $n \times n$ table.
#
# <details><summary>Hint</summary>
#
# For a fixed $t$, the conditions on $i$ and on $j$ are separate, so the upper sum is a product of two sums. Both are
# running sums, and `span_loss` shows how to run one backwards. The lower sum collapses as $U$ did.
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
# The function below takes a new model from the published start, and makes either or both of the two changes to its
# first cross-attention. It trains nothing. Predict the share on equal tokens for each change alone, and then try them,
# with several seeds. Does each change do half of the work?
#
# <details><summary>Hint</summary>
#
# Suppose that equal tokens score $s$ in every head, and all other pairs 0. What is $C_h[i, j]$ in the cell of a match,
# in terms of the kernel? What sign has it?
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
    return share_on_equal_tokens(model)


print(f"{half_start(copy_the_queries=True, identity_kernel=True, seed=0):.2f}")

# %% tags=["solution"]
for name, changes in {"copy alone": (True, False), "kernel alone": (False, True), "both": (True, True)}.items():
    print(f"{name:13}", *(f"{half_start(*changes, seed):.2f}" for seed in range(4)))

# %% [markdown] tags=["solution"]
# **Solution.** No: neither does much alone.
#
# With the kernel alone, $C \approx S$, but $W_q$ and $W_k$ are independent and $S$ does not favour equal tokens. The
# share stays near that of chance, about 0.08.
#
# With the copy alone, a match has a high score $s$ in every head. But the kernel turns that into
# $C_h[i, j] = s \sum_g K[h, g, 0]$, and a sum of four random weights is as often negative as positive. So some heads
# seek the match and others avoid it, by the luck of the seed, and the other offsets hand it to the neighbouring words
# of the question. The match is not lost, but it is scrambled, and on average it gets far less than with both changes.

# %% [markdown]
# ## The project: the LSTM's backward pass
#
# You have now seen every gradient of two published models derived. Here is a layer that is in neither, and that `nn`
# does not have: the *long short-term memory* of Hochreiter and Schmidhuber, with the forget gate that Gers, Schmidhuber
# and Cummins added. It carries two vectors from word to word, a *cell* $c$ that remembers and a state $h$ that speaks.
# With $v = [h, x]$ as in lesson 8, one step is
#
# $$
# \begin{aligned}
# a = [a_i, a_f, a_g, a_o] &= W v + b & &\text{one product, cut into four parts of } H \text{ numbers} \\
# i = \sigma(a_i), \quad f &= \sigma(a_f), \quad o = \sigma(a_o) & &\text{the input, forget and output gates} \\
# g &= \tanh a_g & &\text{the candidate} \\
# c' &= f \circ c + i \circ g & &\text{the new cell} \\
# h' &= o \circ \tanh c' & &\text{the new state}
# \end{aligned}
# $$
#
# The forward pass is yours to use. The backward pass is yours to write, in three stages.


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
    """X is (T, D), a row for each word. Returns the states (T, H), and what each step saved."""
    states, saved = [], []
    for x in X:
        h, c, values = lstm_step(x, h, c, W, b)
        states.append(h)
        saved.append(values)
    return np.array(states), saved


# %% [markdown]
# ### Exercise 4 (derive): one step, on paper
#
# You are given $dh'$, and also $dc'_{\text{later}}$, the gradient that the next step sends back to $c'$. Draw the step
# as a graph. Then find $dx$, $dh$, $dc$, $dW$ and $db$. Which path lets a gradient travel far back in time, and what is
# it multiplied by on the way?
#
# <details><summary>Hint: where to begin</summary>
#
# Undo the lines from the last to the first, with lesson 8's table of three rules. Count the arrows that leave $c'$
# before you use its gradient.
#
# </details>
#
# <details><summary>Hint: the single product</summary>
#
# Cutting a vector into parts, forward, is joining their gradients in the same order, backward. Then there is one $da$,
# of $4H$ numbers, and one rule for $a = W v + b$. Joining $h$ and $x$, forward, is cutting $dv$, backward.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Step 1: the state.* $h' = o \circ \tanh c'$ is a product, so $do = dh' \circ \tanh c'$. The other
# factor leads through the $\tanh$ to $c'$. But $c'$ also goes on to the next step, and the two paths add:
#
# $$
# dc' = dc'_{\text{later}} + dh' \circ o \circ (1 - \tanh^2 c').
# $$
#
# *Step 2: the cell.* $c' = f \circ c + i \circ g$ is two products, and each factor gets $dc'$ times its partner:
#
# $$
# df = dc' \circ c, \qquad dc = dc' \circ f, \qquad di = dc' \circ g, \qquad dg = dc' \circ i.
# $$
#
# *Step 3: three sigmoids and a* $\tanh$, joined in the order in which they were cut:
#
# $$
# da = \big[ \, di \circ i \circ (1 - i), \quad df \circ f \circ (1 - f), \quad dg \circ (1 - g^2), \quad
# do \circ o \circ (1 - o) \, \big].
# $$
#
# *Step 4: the product.* $dW = da \, v^\top$, $db = da$ and $dv = W^\top da$. The first $H$ numbers of $dv$ are $dh$,
# and the rest are $dx$.
#
# The long path is $dc = dc' \circ f$. It has no matrix and no slope of $\tanh$ on it, only the forget gates, just as
# the GRU's kept path has only $1 - z$. While $f$ stays near 1, the gradient comes back nearly whole.

# %% [markdown]
# ### Exercise 5 (write): one step, in code
#
# `dh_new` is $dh'$ and `dc_later` is $dc'_{\text{later}}$, both of shape (H,). `saved` is the third thing that
# `lstm_step` returned. Return `dx, dh, dc, dW, db`, each with the shape of its own input. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Begin with `v, c, i, f, g, o, c_new = saved`. The gates have been through their sigmoids already, and `c_new` has not
# been through its $\tanh$. You will want `np.concatenate` and `np.outer`.
#
# </details>


# %%
def lstm_step_backward(dh_new, dc_later, saved, W):
    # BEGIN SOLUTION
    v, c, i, f, g, o, c_new = saved
    spoken = np.tanh(c_new)
    do = dh_new * spoken  # step 1
    dc_new = dc_later + dh_new * o * (1 - spoken**2)
    df, dc, di, dg = dc_new * c, dc_new * f, dc_new * g, dc_new * i  # step 2
    da = np.concatenate([di * i * (1 - i), df * f * (1 - f), dg * (1 - g**2), do * o * (1 - o)])  # step 3
    dv = W.T @ da  # step 4
    return dv[len(c) :], dv[: len(c)], dc, np.outer(da, v), da
    # END SOLUTION


lessons.check("lstm_step_backward", lstm_step_backward)

# %% [markdown]
# ### Exercise 6 (write): through time
#
# `dstates` has shape (T, H), and is the upstream gradient of all the states that `lstm` returned. `saved` is its list.
# Return `dX, dh0, dc0, dW, db`: the gradients of the five arguments of `lstm`. Call your `lstm_step_backward`, so get
# that right first.
#
# <details><summary>Hint</summary>
#
# Go from the last word to the first, and carry *two* gradients back. What are they before you begin? A state is used
# by the next step and is also an output, but a cell is not an output. The weights are used at every step.
#
# </details>


# %%
def lstm_backward(dstates, saved, W):
    # BEGIN SOLUTION
    dh, dc = np.zeros((2, dstates.shape[1]))  # nothing comes after the last word
    dX, dW, db = [], 0, 0
    for t in reversed(range(len(saved))):
        dx, dh, dc, dW_t, db_t = lstm_step_backward(dstates[t] + dh, dc, saved[t], W)
        dX.append(dx)
        dW, db = dW + dW_t, db + db_t
    return np.array(dX[::-1]), dh, dc, dW, db
    # END SOLUTION


lessons.check("lstm_backward", lstm_backward)

# %% [markdown]
# Those checks compare your answer with ours. For the next layer that you invent, there will be nobody's to compare
# with, and you will not need one. Make it an op, and ask the question of lesson 1.


# %%
def lstm_op(X, h0, c0, W, b):
    states, saved = lstm(X.data, h0.data, c0.data, W.data, b.data)
    return nn.record(states, (X, h0, c0, W, b), lambda dstates: lstm_backward(dstates, saved, W.data))


shapes = [(5, 2), 3, 3, (12, 5), 12]  # T = 5, D = 2 and H = 3
try:
    print(nn.gradcheck(lstm_op, *[nn.Tensor(rng.standard_normal(shape), requires_grad=True) for shape in shapes]))
except NotImplementedError:
    print("Run this cell again when exercises 5 and 6 are done.")
except Exception as error:
    print(f"{type(error).__name__}: {error}")
