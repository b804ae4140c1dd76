# %% [markdown]
# # 11. The Attention Team
#
# **You need:** the softmax (lesson 4), training with Adam, embeddings and dropout (5 to 7), the GRU (8), and the ideas
# of attention (9) and of a picture's features (10). **Time:** about two hours.
#
# One network is to do two jobs: judge film reviews, and answer questions about pictures. You could give it one wide
# GRU. In *All for One: Multi-Modal, Multi-Tasking*, McCann and Roth give it a team of narrow ones, and let attention
# decide how much each is heard. They report that the team does better on the pictures, with fewer weights, and that its
# members divide the work between them without being told to.
#
# **Why is a team cheaper than one wide GRU, and do its members really specialise?**
#
# The first half of that is arithmetic. For the second we shall build the model, train it, and look.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.examples import Question
from data.synthetic import sentiment, shapes
from data.text import words
from lessons import draw
from models import ateam
from models.ateam.inputs import Inputs
from models.ateam.model import AttentionTeam, Batch

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Weights grow with the square of the width
#
# A GRU with a state of $H$ numbers, reading word vectors of $D$ numbers, has three matrices of shape $(H, H + D)$ and
# three biases of length $H$. That makes
#
# $$
# 3H(H + D + 1) = \underbrace{3H^2}_{\text{state to state}} + \underbrace{3H(D + 1)}_{\text{word to state, and biases}}
# $$
#
# weights. The square is there because every element of the state listens to every other. Now cut the same state into
# $N$ pieces, and let each piece listen only to itself. That is a team of $N$ narrow GRUs, called *units*.

# %%
fig, axes = plt.subplots(1, 2, figsize=(7, 3.4))
for ax, N, title in zip(axes, [1, 4], ["one GRU of 20: 400 weights", "four units of 5: 100 weights"]):
    unit = np.arange(20) // (20 // N)  # the unit that each element of the state belongs to
    ax.pcolormesh(unit[:, None] == unit, cmap="Blues", vmin=0, vmax=1.4, edgecolors="white", linewidth=0.5)
    ax.set(title=title, xlabel="element of the old state", ylabel="element of the new state", aspect=1)
    ax.set(xticks=range(0, 21, 5), yticks=range(0, 21, 5), ylim=(20, 0))
plt.show()

# %% [markdown]
# Of each state-to-state matrix, only $N$ blocks of $(H/N)^2$ are left, which is $H^2 / N$. The weights from the words
# do not shrink, since every element still reads the whole word. Here are the paper's sizes, with $D = 300$. Its team of
# ten has an eleventh GRU, the *leader*, which we shall meet in a moment. **From here on, $H$ is the width of one
# unit,** not of the whole team.

# %%
print(f"{'':26}{'state to state':>15}{'the rest':>11}{'in all':>11}")
for name, count, H in [("one GRU of 1,000", 1, 1000), ("ten of 100, and a leader", 11, 100)]:
    square, rest = count * 3 * H * H, count * 3 * H * (300 + 1)
    assert square + rest == sum(weight.size for weight in nn.GRU(300, H, units=count).parameters())
    print(f"{name:26}{square:15,}{rest:11,}{square + rest:11,}")

# %% [markdown]
# The paper speaks of "an order of magnitude of savings". That is true of the first column. Counting all the GRUs'
# weights, the team is about three times smaller.
#
# ## Every task is a question
#
# To share one network, the two jobs must look alike. So a review is treated as a question, with no picture, whose
# answer is the word `positive` or `negative`. The paper uses real reviews and photographs. We use the course's small
# generated stand-ins, so that training takes seconds.

# %%
reviews = sentiment.generate(train=2000, validation=400)
scenes, pictures = shapes.generate(train=1000, validation=200)  # three questions about each picture
questions = reviews.train + scenes.train + reviews.validation + scenes.validation
train, validation = np.split(np.arange(len(questions)), [len(reviews.train) + len(scenes.train)])

plt.figure(figsize=(1.8, 1.8))
plt.imshow(pictures[scenes.train[0].image])
plt.axis("off")
plt.show()
for question in scenes.train[:3] + reviews.train[:2]:
    print(f"{question.kind:10} {question.answer:9} {question.text}")

# %% [markdown]
# Each line gives a question's *kind*, its answer and its text. The model will never be told the kind. We keep it only
# to study the model afterwards.
#
# Now turn all that into arrays. The words become ids, padded to one length. Each picture becomes 2048 features by
# lesson 10's fixed encoder, and we centre and shrink those so that they do not drown the words.

# %%
texts = [words(question.text) for question in questions]
vocabulary = ["<unknown>", *sorted({word for i in train for word in texts[i]})]
answers = sorted({question.answer for question in questions})
word_ids = {word: i for i, word in enumerate(vocabulary)}

lengths = np.array([len(text) for text in texts])
ids = np.zeros((len(texts), lengths.max()), int)
for row, text in zip(ids, texts):
    row[: len(text)] = [word_ids.get(word, 0) for word in text]
targets = np.array([answers.index(question.answer) for question in questions])
kinds = np.array([question.kind for question in questions])

features = shapes.encode(pictures)
centred = features.vectors - features.vectors[:1000].mean(axis=0)  # the first 1,000 are the training pictures
vectors = dict(zip(features.names, centred * (0.2 / centred[:1000].std())))
vectors[None] = np.zeros(2048, np.float32)  # for a question with no picture


def batch(rows):
    return ids[rows], lengths[rows], np.array([vectors[questions[i].image] for i in rows])


print(f"{len(train):,} questions to train on, {len(validation):,} to validate on, {len(vocabulary)} words")
print("answers:", *answers)

# %% [markdown]
# ## The model

# %%
boxes = {"x": "picture\nand words", "m1": "unit 1\n$m_1$", "e": "leader\n$e$", "m2": "unit 2\n$m_2$"}
boxes |= {"a": "attention\n$a_1, a_2$", "blend": "blend\n$\\tilde m$", "o": "layer $o$,\nthen logits"}
arrows = [("x", gru) for gru in ("m1", "e", "m2")] + [(gru, "a") for gru in ("m1", "e", "m2")]
draw.graph(boxes, [*arrows, ("m1", "blend"), ("m2", "blend"), ("a", "blend"), ("blend", "o")], title="A team of two")
plt.show()

# %% [markdown]
# **Read.** The picture is mapped to the size of a word vector, and put in front of the question as word 0. The words
# are looked up in one embedding table, which the whole team shares. The paper calls it $L$ (it is not the loss):
#
# $$
# x_0 = W_I \cdot \text{image}, \qquad x_t = L[\text{word}_t].
# $$
#
# Each of the $N$ units reads $x_0, x_1, \dots$ and ends in a state $m_i$ of $H$ numbers. The leader is one more GRU. It
# reads the same input, and ends in a state $e$. That state never goes into the blend. Its only use is to help to score
# the units.
#
# **Attend.** Each unit gets a score, from its own state joined to the leader's. A softmax over the units turns the
# scores into shares $a_i$, and the states are blended in those shares:
#
# $$
# c_i = \tanh(W_a \, [m_i, e]), \qquad a = \mathrm{softmax}(c + b_a), \qquad \tilde m = \sum_i a_i \, m_i.
# $$
#
# $W_a$ is a single row of $2H$ weights, so $c_i$ is one number. $b_a$ holds one bias for each unit. This is the
# attention of lesson 9, with units in place of words and another formula for the score.
#
# **Answer.** One layer makes $o = f(W \tilde m + b)$, where we take $f$ to be ReLU. A last linear layer turns $o$ into
# a logit for each possible answer, and the loss is the cross-entropy.
#
# ## The gradient of the blend
#
# We have met every part except the middle one, so let us derive that. We are given $d\tilde m$, and work backwards.
#
# **Step 1: the blend.** One element is $\tilde m_k = \sum_i a_i \, m_{ik}$. The element $m_{ik}$ appears in
# $\tilde m_k$ alone, with slope $a_i$. The share $a_i$ appears in every $\tilde m_k$, with slope $m_{ik}$. So
#
# $$
# dm_i^{\text{blend}} = a_i \, d\tilde m, \qquad da_i = \sum_k d\tilde m_k \, m_{ik} = d\tilde m \cdot m_i.
# $$
#
# **Step 2: the softmax.** Its input is $c + b_a$, so $c$ and $b_a$ get the same gradient. Lesson 4's rule is
# $dc_i = a_i (da_i - \sum_j a_j \, da_j)$. Here the sum is
# $\sum_j a_j \, (d\tilde m \cdot m_j) = d\tilde m \cdot \sum_j a_j m_j = d\tilde m \cdot \tilde m$, which leaves
#
# $$
# dc_i = (db_a)_i = a_i \; d\tilde m \cdot (m_i - \tilde m).
# $$
#
# That has a plain meaning. If moving the blend towards $m_i$ would lower the loss, the dot product is negative, and
# descent raises that unit's score.
#
# **Step 3: the $\tanh$.** Call its input $s_i = W_a [m_i, e]$. Then $ds_i = dc_i \, (1 - c_i^2)$.
#
# **Step 4: the score.** Cut $W_a$ into the half $w_m$ that meets $m_i$ and the half $w_e$ that meets $e$, so that
# $s_i = w_m \cdot m_i + w_e \cdot e$. The state $m_i$ appears in its own score only. But $e$ and $W_a$ appear in all
# $N$ scores, so they get sums:
#
# $$
# dm_i^{\text{score}} = ds_i \, w_m, \qquad de = \sum_i ds_i \, w_e, \qquad dW_a = \sum_i ds_i \, [m_i, e].
# $$
#
# **Step 5: add the paths.** Two arrows leave each unit in the picture, so
# $dm_i = dm_i^{\text{blend}} + dm_i^{\text{score}}$.
#
# The code does this for a batch, so every array has one more axis in front, and the weights' gradients are summed over
# it. Its `forget_score` is there only so that we can make a mistake on purpose.


# %%
def blend(m, e, W_a, b_a, forget_score=False):
    """m is (batch, N, H) and e is (batch, H). Returns the Tensor m̃ (batch, H), and the array a (batch, N)."""
    M, E = m.data, e.data
    w_m, w_e = np.split(W_a.data[0], 2)  # (H,) each
    c = np.tanh(M @ w_m + (E @ w_e)[:, None])  # (batch, N)
    a = np.exp(c + b_a.data)  # no shift is needed, since c lies between −1 and 1
    a /= a.sum(axis=1, keepdims=True)
    m_blend = (a[:, :, None] * M).sum(axis=1)  # (batch, H)

    def backward(dm_blend):
        dm = a[:, :, None] * dm_blend[:, None]  # step 1: (batch, N, H)
        dc = a * (dm_blend[:, None] * (M - m_blend[:, None])).sum(axis=2)  # step 2: (batch, N)
        ds = dc * (1 - c * c)  # step 3
        de = ds.sum(axis=1)[:, None] * w_e  # step 4: (batch, H)
        dw_m, dw_e = (ds[:, :, None] * M).sum(axis=(0, 1)), ds.sum(axis=1) @ E
        if not forget_score:
            dm = dm + ds[:, :, None] * w_m  # step 5
        return dm, de, np.concatenate([dw_m, dw_e])[None], dc.sum(axis=0)

    return nn.record(m_blend, (m, e, W_a, b_a), backward), a


sizes = [(2, 3, 4), (2, 4), (1, 8), (3,)]  # a batch of 2, with N = 3 and H = 4
inputs = [nn.Tensor(rng.uniform(-1, 1, size), requires_grad=True) for size in sizes]
nn.gradcheck(lambda *inputs: blend(*inputs)[0], *inputs)

# %% [markdown]
# The tempting slip is to treat the shares as given numbers, and forget that a unit's state also sets its own score.
# The check finds it in input 0, which is $m$.

# %%
try:
    nn.gradcheck(lambda *inputs: blend(*inputs, forget_score=True)[0], *inputs)
except AssertionError as error:
    print(error)

# %% [markdown]
# Look once more at step 1: a unit's gradient from the blend is scaled by its share $a_i$. A unit that is heard more is
# taught more, gets better, and is heard more still. That is how specialists could arise. It is also how one unit could
# take over, which the paper says happened until its authors added dropout.
#
# ## Build it
#
# The rest is layers that you know. The $N$ units and the leader are one stacked `nn.GRU`, as in lesson 8.


# %%
class Team(nn.Module):
    def __init__(self, D, H, N):
        self.H = H
        self.L = nn.Embedding(len(vocabulary), D, std=0.1)
        self.W_I = nn.Linear(2048, D, bias=False)
        self.gru = nn.GRU(D, H, units=N + 1)  # the last is the leader
        self.W_a = nn.Linear(2 * H, 1, bias=False)
        self.b_a = nn.Tensor(np.zeros(N, np.float32), requires_grad=True)
        self.W = nn.Linear(H, H)
        self.output = nn.Linear(H, len(answers))
        self.dropout = nn.Dropout(0.0)  # training sets the rate

    def read(self, ids, lengths, images):
        x_0 = self.W_I(nn.Tensor(images, dtype=self.b_a.dtype))  # (batch, D)
        x = nn.concatenate([x_0[:, None], self.L(ids)], axis=1)  # (batch, 1 + words, D)
        states = self.gru(self.dropout(x), lengths + 1)  # (batch, 1 + words, (N + 1) · H)
        last = states[np.arange(len(ids)), lengths]  # the picture is step 0, so the last word is step `length`
        last = last.reshape(len(ids), -1, self.H)  # (batch, N + 1, H)
        return last[:, :-1], last[:, -1]  # m and e

    def answer(self, m_blend):
        return self.output(nn.relu(self.W(self.dropout(m_blend))))  # (batch, answers)

    def forward(self, ids, lengths, images):
        m, e = self.read(ids, lengths, images)
        m_blend, a = blend(m, e, self.W_a.weight, self.b_a)
        return self.answer(m_blend), a


# %% [markdown]
# ## The same thing in `models/`
#
# Here is the heart of the real model. It needs no backward function of its own, because it builds the blend from the
# engine's ops. Its `embed` and `read` together are our `read`, and give the last state of every GRU, with the leader's
# at the end. With $N = 1$ it is the paper's baseline: one GRU and no leader.

# %%
lessons.show(AttentionTeam.forward)
lessons.show(AttentionTeam.attend)

# %% [markdown]
# We gave our weights the same names, so we can copy them across: `state_dict` gives a model's weights by name, and
# `load_state_dict` takes them in. The real model takes its questions one after another, with no padding. On a mixed
# batch, the two must give the same logits, the same shares and the same gradient for every weight: ours by the five
# steps above, and the real one's by the engine.

# %%
nn.manual_seed(0)
ours = Team(D=6, H=5, N=3).double()
ours.b_a.data += rng.standard_normal(3)  # a bias of 0 would hide a slip
real = AttentionTeam(len(vocabulary), len(answers), 6, 5, 3, image_width=2048, sparse=False).double()
real.load_state_dict(ours.state_dict())

rows = train[::500]  # four reviews, and six questions about pictures
padded, counts, images = batch(rows)
our_logits, our_a = ours(padded, counts, images)
real_logits, real_a = real(Batch(padded[np.arange(padded.shape[1]) < counts[:, None]], counts, images))
assert np.allclose(our_logits.data, real_logits.data) and np.allclose(our_a, real_a.data)

for name, logits in [("ours", our_logits), ("real", real_logits)]:
    loss = nn.cross_entropy(logits, targets[rows])
    loss.backward()
    print(f"{name}: loss {loss.item():.8f}")
real_weights = dict(real.named_parameters())
assert all(np.allclose(weight.grad, real_weights[name].grad) for name, weight in ours.named_parameters())
print("equal gradients for", ", ".join(real_weights))

# %% [markdown]
# ## Train it, three times
#
# The paper starts dropout at 0.5 and lowers it after each epoch, so that every unit is taught at first and can
# specialise later. It starts Adam at 0.001, and halves that whenever an epoch fails to improve the validation accuracy.
# Our team is tiny and has only ten epochs, so we start dropout at 0.2, and keep Adam at 0.01.
#
# One run can show anything, so we make three, which differ only in the seed. This cell takes up to half a minute.


# %%
def trained_team(seed):
    nn.manual_seed(seed)
    rng = np.random.default_rng(seed)
    team = Team(D=24, H=16, N=2)
    adam = nn.Adam(team.parameters(), lr=0.01)
    for epoch in range(10):
        team.dropout.p = 0.2 * 0.8**epoch
        for rows in np.array_split(rng.permutation(train), len(train) // 64):
            logits, _ = team(*batch(rows))
            adam.zero_grad()
            nn.cross_entropy(logits, targets[rows]).backward()
            adam.step()
    return team.eval()


teams = [trained_team(seed) for seed in range(3)]

# %% [markdown]
# First, has it learnt anything? An accuracy means little without something to beat, so the top row is what you would
# score by always giving the commonest answer to each kind of question.

# %%
KINDS = ["sentiment", "yes/no", "colour", "number"]
of_kind = {kind: kinds[validation] == kind for kind in KINDS}  # which validation questions are of each kind


def print_accuracy(name, guesses):
    right = guesses == targets[validation]
    print(f"{name:18}" + "".join(f"{right[of_kind[kind]].mean():11.0%}" for kind in KINDS))


commonest = {kind: np.bincount(targets[train][kinds[train] == kind]).argmax() for kind in KINDS}
print(" " * 18 + "".join(f"{kind:>11}" for kind in KINDS))
print_accuracy("commonest answer", np.array([commonest[kind] for kind in kinds[validation]]))
shares = []
for seed, team in enumerate(teams):
    logits, a = team(*batch(validation))
    print_accuracy(f"team, seed {seed}", logits.data.argmax(axis=1))
    shares.append(a)

# %% [markdown]
# One set of weights has learnt both jobs, though not every part of them. The reviews and the counting are far above the
# top row. (The reviews stay near 50% for some epochs and then leap, so an unlucky seed can run out of time.) The yes/no
# and colour questions are weaker. They are the harder ones for this design: the team must pick one thing out of a
# picture that it saw before it knew the question.
#
# ## Do the units specialise?
#
# The paper found that, with two units, one often took the questions that have two possible answers (sentiment and
# yes/no), and the other took the open ones. Here is unit 1's share for every validation question. Unit 2 has the rest.

# %%
fig, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True)
for seed, (ax, a) in enumerate(zip(axes, shares)):
    for place, kind in enumerate(KINDS):
        share = a[of_kind[kind], 0]
        colour = draw.BLUE if place < 2 else draw.ORANGE
        ax.plot(place + rng.uniform(-0.25, 0.25, len(share)), share, ".", color=colour, markersize=2)
        ax.hlines(share.mean(), place - 0.38, place + 0.38, color="black")
    ax.axhline(0.5, color=draw.GREY, linestyle=":")
    ax.set(title=f"seed {seed}", ylim=(0, 1))
    ax.set_xticks(range(4), KINDS, size=9)
axes[0].set_ylabel("unit 1's share, $a_1$")
fig.supxlabel("a dot is a question (blue: two possible answers; orange: four), and a bar is the mean", size=10)
plt.show()

for seed, a in enumerate(shares):
    means = {kind: a[of_kind[kind], 0].mean() for kind in KINDS}
    order = sorted(KINDS, key=means.get)
    if means[order[-1]] - means[order[0]] < 0.1:
        verdict = "nearly level"
    elif set(order[:2]) in ({"sentiment", "yes/no"}, {"colour", "number"}):
        verdict = "the paper's order"
    else:
        verdict = "another order"
    print(f"seed {seed}:", ", ".join(f"{kind} {means[kind]:.2f}" for kind in order), "→", verdict)

# %% [markdown]
# The printed lines sort the kinds by their mean share. "The paper's order" means that the two-answer kinds are together
# at one end. That is a generous test: yes/no may be next to sentiment in the order, and yet far nearer to the open
# kinds in its share. Your numbers may differ from those in a saved copy of this notebook, because training magnifies
# each machine's rounding. So here is also what we saw in a longer trial, with the seeds 0 to 11.
#
# 1. **Does the share depend on the kind of question?** Often. In seven runs of the twelve, the bars differed by more
#    than 0.1, although nobody had told the model about kinds. In the other five they were nearly level, and those teams
#    were about as accurate. So specialising is something that a team may do, not something that it needs.
# 2. **Is the work divided in the same way each time?** No. Allow for the fact that "unit 1" is only a label, so that a
#    panel turned upside down tells the same story. The panels still differ.
# 3. **Is it divided in the paper's way?** Two of those seven runs had the paper's order. Be slow to cheer if one of
#    yours has. Four kinds can be put into two pairs in just three ways, so an order drawn from a hat would be the
#    paper's a third of the time.
#
# Had we trained once, we could have told a neat story about whichever panel came up. The paper itself adds that its
# split "was not universally the case across runs and model sizes". And none of this tests its other claim, that a team
# beats one wide GRU: that takes the real data, and the commands at the end of this lesson.
#
# ## The bound that tanh puts on attention
#
# No dot in the plot reaches 0 or 1. That is no accident. For two units, divide the top and the bottom of the softmax by
# its top, and it becomes a sigmoid of the difference between the scores. Leaving out the biases,
#
# $$
# a_1 = \frac{\exp c_1}{\exp c_1 + \exp c_2} = \frac{1}{1 + \exp(c_2 - c_1)} = \sigma(c_1 - c_2).
# $$
#
# Each $c_i$ comes out of a $\tanh$, so it lies between $-1$ and 1, and the difference is at most 2. However sure the
# team is, $a_1$ cannot pass $\sigma(2) = 0.8808$, nor fall below $\sigma(-2) = 0.1192$. The biases $b_a = (b_1, b_2)$
# move this window to $\sigma(\pm 2 + b_1 - b_2)$, but for all questions alike.

# %%
for seed, (team, a) in enumerate(zip(teams, shares)):
    b_1, b_2 = team.b_a.data
    low, high = 1 / (1 + np.exp(-(np.array([-2, 2]) + b_1 - b_2)))
    print(f"seed {seed}: allowed {low:.3f} to {high:.3f}, seen {a[:, 0].min():.3f} to {a[:, 0].max():.3f}")
    assert low - 1e-6 <= a[:, 0].min() and a[:, 0].max() <= high + 1e-6

# %% [markdown]
# The largest shares in the paper's Figure 3 are 87.07% and 87.76%. They look like a strong preference that stops short
# of certainty. If its biases were small, they are as near to certainty as the model can get.
#
# The bound cuts both ways. Short of large biases, no unit is ever silenced, so each goes on being taught. But a score
# near $\pm 1$ has a slope $1 - c_i^2$ near 0, and by step 3 the attention then all but stops learning. If both scores
# are stuck at the same end, $a_1$ is $\sigma(b_1 - b_2)$ whatever the question. In the plot, that shows as a dense,
# flat row of dots near the middle. A dense row at the edge of the window is two scores stuck at opposite ends.
#
# ## Inside a team that learnt from real data
#
# The course comes with a trained team of two units, called `pretrained`. It learnt from the paper's data: real film
# reviews, and the questions of VQA (Visual Question Answering), though without their photographs. So it must guess what
# a photograph probably shows. Put in some questions of your own.

# %%
saved = ateam.load("pretrained")


def consult(texts):
    """The probabilities of the answers (texts, answers), and the shares (texts, N)."""
    asked = Inputs([Question(text, answer="", kind="") for text in texts], saved.lexicon, features=None)
    with nn.no_grad():
        logits, a = saved.model(asked.batch(np.arange(len(texts))))
    return nn.softmax(logits).data, a.data


texts = ["a warm, funny and moving film", "a dull, lifeless mess", "What color is the grass?", "What color is the bus?"]
texts += ["Is the dog asleep?", "How many people are there?", "What sport is this?", "What is the capital of France?"]
for text, p, a in zip(texts, *consult(texts)):
    print(f"{text:32} {saved.lexicon.answers[p.argmax()]:9} {p.max():4.0%}   unit 1's share {a[0]:.3f}")

b_1, b_2 = saved.model.b_a.data
print("σ(c_1 − c_2 + b_1 − b_2) for c_1 − c_2 = −2, 0 and 2:", 1 / (1 + np.exp(-(np.array([-2, 0, 2]) + b_1 - b_2))))

# %% [markdown]
# Nobody told it which job a text belongs to, yet it gives a review a sentiment and a colour question a colour. It is
# sure about grass, and rightly unsure about a bus that it cannot see. It knows no geography, and its low probability
# says so.
#
# Now look at the shares. They keep close to two values, and the last line predicts both. On the yes/no question the two
# scores are stuck at the same end of the $\tanh$, and on the open questions at opposite ends. Training has turned the
# soft attention into a switch. So these units do specialise, though only partly in the paper's way: yes/no is apart
# from the open questions, but a review can be on either side.
#
# A GRU reads from left to right, so we can also watch the team make up its mind, by giving it ever more of a review.

# %%
reviews = ["the plot is thin , but the cast is wonderful", "the cast is wonderful , but the plot is thin"]
fig, axes = plt.subplots(1, 2, figsize=(9, 3), sharey=True)
for ax, review in zip(axes, reviews):
    read = review.split()
    p, _ = consult([" ".join(read[:count]) for count in range(1, len(read) + 1)])
    ax.plot(p[:, saved.lexicon.answers.index("positive")], "o-", color=draw.BLUE)
    ax.set(ylim=(-0.05, 1.05), xlabel="the last word read")
    ax.set_xticks(range(len(read)), read, rotation=45)
axes[0].set_ylabel("probability of “positive”")
plt.show()

# %% [markdown]
# The two reviews have the same words, so a model that only counted words would have to give them the same answer. This
# one goes by the second half, as a person would. Has it understood "but", or does it only remember the last words best?
# Put "although" in its place, which should turn both verdicts round, and see.
#
# ## Exercises
#
# ### Exercise 1 (derive): what does the leader do?
#
# Suppose that we removed the $\tanh$, to lift the bound, so that $c_i = s_i = w_m \cdot m_i + w_e \cdot e$. Work out
# $\sum_i dc_i$ from step 2, and from it $de$. What would the leader learn? Explain your result from the forward pass as
# well.
#
# <details><summary>Hint</summary>
#
# Take $d\tilde m$ outside the sum. What are $\sum_i a_i m_i$ and $\sum_i a_i$? For the forward pass, ask what a softmax
# does when the same number is added to all of its inputs.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The shares add up to 1, so
#
# $$
# \sum_i dc_i = d\tilde m \cdot \Big( \sum_i a_i m_i - \tilde m \sum_i a_i \Big)
# = d\tilde m \cdot (\tilde m - \tilde m) = 0.
# $$
#
# Without the $\tanh$, $ds_i = dc_i$, and so $de = \left( \sum_i ds_i \right) w_e = 0$. The leader would get no gradient
# and learn nothing. Nor would it matter: it adds the same number, $w_e \cdot e$, to every score, and a softmax ignores
# that.
#
# So in the paper's formula the leader acts only through the bend of the $\tanh$. It can slide all the $s_i$ to where
# the curve is flat, which evens the scores out, or to where it is steep. But $\tanh$ always rises, so the leader can
# never change which unit has the highest $c_i$.

# %% [markdown]
# ### Exercise 2 (write): a leader that can choose
#
# Here is a score in which the leader's state multiplies each unit's, through a matrix $B$. It has no $\tanh$ and no
# bias:
#
# $$
# c_i = m_i \cdot (B e), \qquad a = \mathrm{softmax}(c), \qquad \tilde m = \sum_i a_i \, m_i.
# $$
#
# Write its backward function for one question, with no batch axis. `m` has shape (N, H), with a row for each unit. `e`
# and the upstream gradient `dm_blend` have shape (H,), `B` has (H, H), and `a`, from the forward pass, has (N,). Return
# `dm, de, dB`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Steps 1 and 2 do not change, and there is no step 3. Name the vector $q = B e$, so that $c_i = m_i \cdot q$. Each
# $m_i$ appears in one score, and $q$ in all of them. From $dq$, lesson 8's rule for a matrix times a vector gives $de$
# and $dB$. Do not forget step 5.
#
# </details>


# %%
def choosing_leader_backward(m, e, B, a, dm_blend):
    # BEGIN SOLUTION
    q = B @ e
    dc = a * ((m - a @ m) @ dm_blend)  # (N,), and a @ m is the blend
    dm = np.outer(a, dm_blend) + np.outer(dc, q)  # through the blend, and through the score
    dq = dc @ m  # Σ_i dc_i m_i
    return dm, B.T @ dq, np.outer(dq, e)
    # END SOLUTION


lessons.check("choosing_leader_backward", choosing_leader_backward)

# %% [markdown]
# ### Exercise 3 (write): count every weight
#
# We counted only the GRUs. Write a formula for the number of weights, biases included, in a whole `Team` that knows `V`
# words (`<unknown>` is one of them) and `A` answers. Its word vectors have `D` numbers, and it has `N` units, at least
# 2, each of width `H`. Use arithmetic only: do not build a model.
#
# Then try it with 20,000 words, 3,000 answers, $D = 300$, $H = 100$ and $N = 10$. Are most of the weights in the GRUs?
#
# <details><summary>Hint</summary>
#
# Go down `Team.__init__`, and write one term for each line that makes weights: there are seven. `nn.Linear(p, q)` has
# $p \, q$ weights, and $q$ more unless it says `bias=False`.
#
# </details>


# %%
def team_size(V, A, D, H, N):
    # BEGIN SOLUTION
    inputs = V * D + 2048 * D  # L and W_I
    grus = (N + 1) * 3 * H * (H + D + 1)
    attention = 2 * H + N  # W_a and b_a
    outputs = (H * H + H) + (H * A + A)
    return inputs + grus + attention + outputs
    # END SOLUTION


lessons.check("team_size", team_size)

# %% [markdown] tags=["solution"]
# **Solution.** At those sizes the team has 8,251,010 weights. The table of words holds 6 million of them, and the GRUs
# only 1,323,300, or about a sixth. A saving in the GRUs is a much smaller saving in the whole model.

# %% [markdown]
# ### Exercise 4 (try and explain): overrule the attention
#
# A large share shows that a unit is *heard*. It does not show that the unit is *needed*. To test that, take the choice
# away from the trained teams, and give every question the same shares. Call `overrule` below with `[1, 0]`, `[0, 1]`
# and `[0.5, 0.5]`, and compare the results with the table of accuracies above.
#
# Which does more harm: silencing a unit, or evening out the shares? If a kind of question suffers when a unit is
# silenced, does that prove that the other unit knows nothing about it?
#
# <details><summary>Hint</summary>
#
# Which blends did the layers after the blend see during training? Think of the bound.
#
# </details>


# %%
def overrule(fixed_shares):
    print(f"{fixed_shares!s:18}" + "".join(f"{kind:>11}" for kind in KINDS))
    for seed, team in enumerate(teams):
        m, _ = team.read(*batch(validation))  # (questions, N, H)
        m_blend = (m * np.array(fixed_shares)[:, None]).sum(axis=1)
        print_accuracy(f"seed {seed}", team.answer(m_blend).data.argmax(axis=1))


# BEGIN SOLUTION
for fixed_shares in ([1, 0], [0, 1], [0.5, 0.5]):
    overrule(fixed_shares)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** The details change with the seed, but on the whole silencing a unit does more harm than evening out the
# shares. With equal shares the team is a plain average of its units, with no leader at all. In our trial of twelve
# seeds, that cost most teams only a few points on most kinds, although three lost heavily on the reviews. So much of
# what these teams know does not depend on their attention.
#
# A fall does not prove that the remaining unit knows nothing. Because of the bound, the layers after the blend were
# never trained on one unit alone, so `[1, 0]` hands them a kind of input that they have never seen. The knowledge may
# be there, in a form that they cannot read. A fairer test would freeze one unit, and train new output layers on its
# state alone.

# %% [markdown]
# ## On the real data
#
# These commands are for a terminal. The first trains the full-sized team on the whole of the generated tasks. The other
# two download the paper's data, which is the reviews of the Stanford Sentiment Treebank and the questions of VQA. They
# train the two rivals of our first table, which takes far longer.
#
# ```sh
# python -m models.ateam train
# python -m models.ateam train --sst --vqa --units 10 --hidden 100 --out runs/team
# python -m models.ateam train --sst --vqa --units 1 --hidden 1000 --out runs/wide
# ```
#
# As they stand, those two see the questions but not the photographs. For those, add `--features FILE`, with a file from
# lesson 10's `features` command. With the photographs, the paper reports 41.44% on VQA for the team and 40.90% for the
# wide GRU, but on the reviews the wide GRU is ahead, with 81.42% against 80.50%. Before you believe a gap of that size
# in your own runs, repeat them with another `--seed`.
