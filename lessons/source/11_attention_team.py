# %% [markdown]
# # 11. The Attention Team
#
# **You need:** the softmax (lesson 4), training, Adam, embeddings and dropout (lessons 5 to 7), the GRU (lesson 8),
# attention (lesson 9) and the features of an image (lesson 10). **Time:** about two hours.
#
# You now know all the parts of a published model. In this lesson you put them together.
#
# The model has two tasks. It must say whether a film review is positive or negative, and it must answer questions about
# images. Training one model on several tasks at the same time is called *multi-task learning*.
#
# One wide GRU could do both tasks. The paper *All for One: Multi-Modal, Multi-Tasking*, by McCann and Roth, uses
# several narrow GRUs instead, and combines their results with attention. The authors call this an *Attention Team*.
# They report that the team has fewer weights and answers the questions about images better. They also report that its
# GRUs *specialise*: different GRUs become important for different kinds of question.
#
# An *ensemble* is a group of models whose results are combined. Usually each model is trained alone, and we take the
# mean of their outputs. They make different mistakes, so the mean is often better than any one of them. A team is an
# ensemble with two changes. Its models are trained together, with one loss. And the mean is a weighted mean, whose
# weights depend on the question.
#
# **Why does a team need fewer weights than one wide GRU, and do its GRUs really specialise?**
#
# We can answer the first part by counting. For the second part, we will build the model, train it and look inside it.

# %%
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown

import lessons
import nn
from data.examples import Question
from data.synthetic import sentiment, shapes
from data.text import words
from lessons import draw, measured
from lessons.diagrams.team import team as draw_team
from models import ateam
from models.ateam.inputs import Inputs
from models.ateam.model import AttentionTeam, Batch

np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## The number of weights grows with the square of the width
#
# A GRU reads one word at a time, and keeps what it has read in a vector, its state. The *width* of a vector is the
# number of its elements. In a GRU, every element of the new state depends on every element of the old state, and each
# such pair needs a weight. In the left picture, each blue square is one of those weights.
#
# Now cut the state into pieces, and let each piece depend only on itself. The right picture shows the weights that are
# left. Each piece is a narrow GRU of its own. The paper calls it a *unit*. **In this lesson, a unit is a whole GRU, and
# not one neuron.**

# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(7, 3.4))
titles = {
    1: "one GRU of width 20: 400 weights",
    4: "four units of width 5: 100 weights",
}
for ax, (pieces, title) in zip(axes, titles.items()):
    unit = np.arange(20) // (20 // pieces)  # the unit that each element belongs to
    ax.pcolormesh(unit[:, None] == unit, cmap="Blues", vmax=1.4, vmin=0, ec="w", lw=0.5)
    ax.set(xlabel="element of the old state", ylabel="element of the new state")
    ax.set(title=title, xticks=range(0, 21, 5), yticks=range(0, 21, 5))
    ax.set(ylim=(20, 0), aspect=1)
draw.show(
    "Two grids of 20 by 20 weights. For one GRU, all 400 squares are filled. For four "
    "units, only four blocks of 5 by 5 on the diagonal are filled."
)

# %% [markdown]
# Let us count exactly. Let $H$ be the width of one GRU's state, and $D$ the width of a word vector. The GRU of lesson 8
# has three matrices of shape $(H, H + D)$, and three biases of length $H$. So its number of weights is
#
# $$
# 3H(H + D + 1) = \underbrace{3H^2}_{\text{state to state}} + \underbrace{3H(D + 1)}_{\text{the rest}}.
# $$
#
# Suppose that we replace this GRU by $N$ units of width $H / N$. The first term becomes $N \cdot 3 (H / N)^2$, which is
# $N$ times smaller. The second term does not change, because every element of a state still reads the whole word.
#
# Here are the paper's sizes, with $D = 300$. Its team has ten units and one more GRU, the *leader*, which we explain
# below.


# %%
def print_gru_weights(name, count, H, D=300):
    square, rest = count * 3 * H * H, count * 3 * H * (D + 1)
    real_weights = nn.GRU(D, H, units=count).parameters()
    assert square + rest == sum(weight.size for weight in real_weights)
    print(f"{name:30}{square:15,}{rest:11,}{square + rest:11,}")


print(f"{'':30}{'state to state':>15}{'the rest':>11}{'total':>11}")
print_gru_weights("one GRU of width 1,000", count=1, H=1000)
print_gru_weights("ten units of 100, and a leader", count=11, H=100)

# %% [markdown]
# The paper says that the team saves "an order of magnitude", which means a factor of about 10. That is true for the
# first column. If we count all the weights of the GRUs, the team is about three times smaller.
#
# ## Both tasks become questions
#
# One network has one form of input and one form of output, so the two tasks must have the same form. We treat a review
# as a question that has no image. Its answer is the word `positive` or `negative`. This opinion is called the
# *sentiment* of the review.
#
# The paper uses real reviews and photographs. We use simple ones that a program generates, so that training takes only
# seconds.

# %%
reviews = sentiment.generate(train=2000, validation=400)
scenes, pictures = shapes.generate(train=1000, validation=200)  # 3 questions a picture
questions = reviews.train + scenes.train + reviews.validation + scenes.validation

# The row numbers of the training set, and of the validation set.
train = np.arange(len(reviews.train) + len(scenes.train))
validation = np.arange(len(train), len(questions))

print(f"{'KIND':10} {'ANSWER':9} TEXT")
for question in scenes.train[:3] + reviews.train[:2]:
    print(f"{question.kind:10} {question.answer:9} {question.text}")

# %% tags=["figure"]
plt.figure(figsize=(2.6, 2))
plt.imshow(pictures[scenes.train[0].image])
plt.title("the image of the first 3 questions", size=10)
plt.axis("off")
draw.show("A small generated image with two coloured shapes. One is a red cross.")

# %% [markdown]
# There are four *kinds* of question: sentiment, yes/no, colour and number. The model never sees the kind. We keep it
# only to study the model afterwards.
#
# A network needs arrays. As in lesson 7, each word becomes an id: its position in the vocabulary. Short questions get
# padding, which is extra zeros at the end, so that all the rows have the same length. Each possible answer is a class.
# The two tasks share one list of answers, so the model must also learn that the answer to a review is never `red`.

# %%
texts = [words(question.text) for question in questions]
vocabulary = ["<unknown>", *sorted({word for i in train for word in texts[i]})]
word_ids = {word: i for i, word in enumerate(vocabulary)}

lengths = np.array([len(text) for text in texts])
ids = np.zeros((len(texts), lengths.max()), int)
for row, text in zip(ids, texts):
    row[: len(text)] = [word_ids.get(word, 0) for word in text]

answers = sorted({question.answer for question in questions})
targets = np.array([answers.index(question.answer) for question in questions])
kinds = np.array([question.kind for question in questions])

print(f"{len(train):,} training questions and {len(validation):,} validation questions")
print(f"{len(vocabulary)} words, and these answers:", *answers)

# %% [markdown]
# Each image becomes 2048 features, which are numbers that describe it. They come from the fixed convolutions of
# lesson 10, which we do not train. We subtract the mean and make the features small. Otherwise the image would have a
# much larger effect on the GRUs than the words have.

# %%
features = shapes.encode(pictures)
# The first 1,000 images are those of the training set.
centred = features.vectors - features.vectors[:1000].mean(axis=0)
image_vectors = dict(zip(features.names, centred * (0.2 / centred[:1000].std())))
image_vectors[None] = np.zeros(2048, np.float32)  # for a question with no image


def batch(rows):
    """The ids, the lengths and the images' features of these questions."""
    images = np.array([image_vectors[questions[i].image] for i in rows])
    return ids[rows], lengths[rows], images


# %% [markdown]
# ## The model
#
# Here is a team of $N = 2$ units. It works in three stages. Follow the arrows from the top.

# %% tags=["figure"]
draw_team()
draw.show(
    "The Attention Team. Two units and a leader read the image and the words. Each "
    "unit's state and the leader's state make a score. A softmax turns the scores into "
    "attention weights. The weighted sum of the units' states goes to the last layers."
)

# %% [markdown]
# **1. Read.** A matrix $W_I$ turns the image's features into a vector of width $D$. The GRUs read this vector first, as
# if it were word 0. The vectors of the real words are rows of one embedding table, which all the GRUs use:
#
# $$
# \begin{aligned}
# x_0 &= W_I \cdot \text{image}, \\
# x_t &= L[\text{word}_t].
# \end{aligned}
# $$
#
# We use the paper's symbols, as the code in `models/` does. The paper calls the embedding table $L$, and it numbers
# the units from 1. Every unit reads $x_0, x_1, \dots$ to the end. The last state of unit $i$ is a vector $m_i$ of width
# $H$. The leader reads the same input, and its last state is a vector $e$, its encoding of the question.
#
# **2. Attend.** Now we have $N$ vectors $m_i$, and we need one. In lesson 9, attention made one vector from many words.
# Here it makes one vector from many units, in the same three steps: scores, a softmax, and a weighted sum.
#
# $$
# \begin{aligned}
# c_i &= \tanh(W_a \, [m_i, e]) && \text{the score of unit } i \\
# a &= \mathrm{softmax}(c + b_a) && \text{the attention weights} \\
# \tilde m &= \sum_i a_i \, m_i && \text{the weighted sum}
# \end{aligned}
# $$
#
# $[m_i, e]$ means the two vectors joined into one vector of width $2H$. The matrix $W_a$ has only one row, so $c_i$ is
# one number. The vector $b_a$ has one bias for each unit. Read $\tilde m$ as "m tilde". The leader's state is not in
# the weighted sum. It only helps to compute the scores.
#
# The attention weights $a_i$ are not learned weights like $W_a$. They are computed again for every question. They are
# positive, and their sum is 1.
#
# **3. Answer.** One layer computes $o = \mathrm{ReLU}(W \tilde m + b)$. (The authors also tried $\tanh$ in place of the
# ReLU, and found no important difference.) A last linear layer turns $o$ into one logit for each possible answer. The
# logits are the scores that go into the cross-entropy loss of lesson 4.
#
# ## The gradient of stage 2
#
# Earlier lessons derived the gradients of stages 1 and 3, so only stage 2 is new. As always, $dx$ means the gradient of
# the loss with respect to $x$. We are given $d\tilde m$, and we follow the arrows of the picture backwards.
#
# **Step 1: the weighted sum.** Its element $k$ is $\tilde m_k = \sum_i a_i \, m_{ik}$, where $m_{ik}$ is element $k$ of
# $m_i$. The number $m_{ik}$ appears only in $\tilde m_k$, where it is multiplied by $a_i$. The number $a_i$ appears in
# every $\tilde m_k$, so its gradient is a sum over $k$. That sum is a dot product.
#
# $$
# \begin{aligned}
# dm_i^{\text{sum}} &= a_i \, d\tilde m \\
# da_i &= \sum_k d\tilde m_k \, m_{ik} = d\tilde m \cdot m_i
# \end{aligned}
# $$
#
# The word "sum" says that this is only one part of $dm_i$. Step 4 finds the other part.
#
# **Step 2: the softmax.** Its input is $c + b_a$, so $c$ and $b_a$ get the same gradient. We start from the rule of
# lesson 4, and put in $da$ from step 1:
#
# $$
# \begin{aligned}
# dc_i &= a_i \Big( da_i - \sum_j a_j \, da_j \Big) \\
# &= a_i \Big( d\tilde m \cdot m_i - d\tilde m \cdot \sum_j a_j \, m_j \Big) \\
# &= a_i \; d\tilde m \cdot (m_i - \tilde m).
# \end{aligned}
# $$
#
# The vector $m_i - \tilde m$ points from the weighted sum towards $m_i$. If a move in that direction would lower the
# loss, the dot product is negative. Gradient descent then raises the score of unit $i$.
#
# **Step 3: the $\tanh$.** Call its input $s_i$, so that $c_i = \tanh s_i$. From lesson 1, $ds_i = dc_i \, (1 - c_i^2)$.
#
# **Step 4: the score.** Cut the row $W_a$ into two halves, $w_m$ and $w_e$. Then $s_i = w_m \cdot m_i + w_e \cdot e$.
# The state $m_i$ appears only in its own score. But $e$ and $W_a$ appear in all $N$ scores, so their gradients are
# sums:
#
# $$
# \begin{aligned}
# dm_i^{\text{score}} &= ds_i \, w_m \\
# de &= \sum_i ds_i \, w_e \\
# dW_a &= \sum_i ds_i \, [m_i, e]
# \end{aligned}
# $$
#
# **Step 5: add the two paths.** In the picture, each $m_i$ goes to two places. So its gradient is the sum of two parts:
# $dm_i = dm_i^{\text{sum}} + dm_i^{\text{score}}$.
#
# The code does this for a batch of questions. So each state has one more axis in front, and the gradients of $W_a$ and
# $b_a$ are summed over that axis. We will use the argument `forget_score` to make a mistake on purpose.


# %%
def attend(m, e, W_a, b_a, forget_score=False):
    """m is (batch, N, H) and e is (batch, H). Returns a Tensor m̃ and an array a."""
    M, E = m.data, e.data
    w_m, w_e = np.split(W_a.data[0], 2)  # (H,) each
    c = np.tanh(M @ w_m + (E @ w_e)[:, None])  # (batch, N)
    a = np.exp(c + b_a.data)  # c lies between −1 and 1, so this does not overflow
    a /= a.sum(axis=1, keepdims=True)
    m_tilde = (a[:, :, None] * M).sum(axis=1)  # (batch, H)

    def backward(dm_tilde):
        dm = a[:, :, None] * dm_tilde[:, None]  # step 1: (batch, N, H)
        towards = M - m_tilde[:, None]  # m_i − m̃
        dc = a * (dm_tilde[:, None] * towards).sum(axis=2)  # step 2: (batch, N)
        ds = dc * (1 - c * c)  # step 3
        de = ds.sum(axis=1)[:, None] * w_e  # step 4: (batch, H)
        dw_m = (ds[:, :, None] * M).sum(axis=(0, 1))
        dw_e = ds.sum(axis=1) @ E
        if not forget_score:
            dm = dm + ds[:, :, None] * w_m  # step 5
        return dm, de, np.concatenate([dw_m, dw_e])[None], dc.sum(axis=0)

    return nn.record(m_tilde, (m, e, W_a, b_a), backward), a


def check_attend(forget_score):
    rng = np.random.default_rng(0)
    sizes = [(2, 3, 4), (2, 4), (1, 8), (3,)]  # a batch of 2, with N = 3 and H = 4
    inputs = [nn.Tensor(rng.uniform(-1, 1, size), requires_grad=True) for size in sizes]
    try:
        print(nn.gradcheck(lambda *x: attend(*x, forget_score)[0], *inputs))
    except AssertionError as error:
        print(error)


check_attend(forget_score=False)

# %% [markdown]
# The gradient check passes. A common mistake is to treat the attention weights as constants, and so to leave out
# step 5. The check numbers its inputs from 0, in the order $m$, $e$, $W_a$, $b_a$. **Predict:** for which input will it
# fail? Then run the cell.

# %% tags=["predict"]
check_attend(forget_score=True)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# It fails for input 0, which is $m$. A unit's state also affects its own score, and we left out that path. The other
# three gradients do not use step 5, so they are still right.
#
# </details>
#
# Step 1 also tells us something about training. The gradient $dm_i^{\text{sum}}$ is proportional to $a_i$. So a unit
# with a large attention weight learns more from this question. It becomes better at similar questions, and then its
# attention weight grows further. In this way units could specialise. But in the same way, one unit could get nearly all
# the attention for every question. The authors say that this happened until they added dropout.
#
# ## Build the model
#
# You know all the other layers. As in lesson 8, one `nn.GRU` can hold several independent GRUs, and it returns their
# states concatenated. We ask it for $N + 1$ of them, and use the last one as the leader.


# %%
class Team(nn.Module):
    def __init__(self, D, H, N):
        self.H = H
        self.L = nn.Embedding(len(vocabulary), D, std=0.1)
        self.W_I = nn.Linear(2048, D, bias=False)
        self.gru = nn.GRU(D, H, units=N + 1)  # the last one is the leader
        self.W_a = nn.Linear(2 * H, 1, bias=False)
        self.b_a = nn.Tensor(np.zeros(N, np.float32), requires_grad=True)
        self.W = nn.Linear(H, H)
        self.output = nn.Linear(H, len(answers))
        self.dropout = nn.Dropout(0.0)  # the training loop sets the rate

    def read(self, ids, lengths, images):
        """Stage 1. Returns m, which is (batch, N, H), and e, which is (batch, H)."""
        x_0 = self.W_I(nn.Tensor(images, dtype=self.b_a.dtype))  # (batch, D)
        x = nn.concatenate([x_0[:, None], self.L(ids)], axis=1)  # (batch, steps, D)
        states = self.gru(self.dropout(x), lengths + 1)  # (batch, steps, (N + 1) · H)
        # The image is step 0, so a question's last word is at the step `length`.
        last = states[np.arange(len(ids)), lengths]
        last = last.reshape(len(ids), -1, self.H)  # (batch, N + 1, H)
        return last[:, :-1], last[:, -1]

    def answer(self, m_tilde):
        """Stage 3. Returns the logits, which are (batch, answers)."""
        return self.output(nn.relu(self.W(self.dropout(m_tilde))))

    def forward(self, ids, lengths, images):
        m, e = self.read(ids, lengths, images)
        m_tilde, a = attend(m, e, self.W_a.weight, self.b_a)
        return self.answer(m_tilde), a


# %% [markdown]
# ## The same thing in `models/`
#
# Here are the two main methods of the course's full model. It has no backward function of its own. It uses only ops of
# the engine, so the engine finds the gradients. Its `embed` and `read` together do the work of our `read`, and its `f`
# is the ReLU.
#
# With $N = 1$ it is one GRU with no leader. That is the paper's *baseline*: a simpler model with which the new model is
# compared.

# %%
lessons.show(AttentionTeam.forward)
lessons.show(AttentionTeam.attend)

# %% [markdown]
# Is our model the same as that one? We gave our weights the same names, so we can copy them. The method `state_dict`
# returns a model's weights by name, and `load_state_dict` puts them into another model. With equal weights, the two
# models must give the same logits, the same attention weights and the same gradients.

# %%
nn.manual_seed(0)
ours = Team(D=6, H=5, N=3).double()  # float64, for an exact comparison
ours.b_a.data += np.array([0.3, -0.5, 0.9])  # a bias of 0 could hide a mistake
full = AttentionTeam(
    len(vocabulary), len(answers), 6, 5, 3, image_width=2048, sparse=False
).double()
full.load_state_dict(ours.state_dict())

sample = train[::500]  # four reviews, and six questions about images
padded, counts, images = batch(sample)
our_logits, our_a = ours(padded, counts, images)

# The full model takes the questions one after another, with no padding.
is_word = np.arange(padded.shape[1]) < counts[:, None]
full_logits, full_a = full(Batch(padded[is_word], counts, images))
assert np.allclose(our_logits.data, full_logits.data)
assert np.allclose(our_a, full_a.data)

nn.cross_entropy(our_logits, targets[sample]).backward()
nn.cross_entropy(full_logits, targets[sample]).backward()
full_weights = dict(full.named_parameters())
for name, weight in ours.named_parameters():
    assert np.allclose(weight.grad, full_weights[name].grad)
print("The logits, the attention weights and all the gradients are the same.")

# %% [markdown]
# Two models can agree and both be wrong. So we also run the gradient check on the whole team, from the word ids to the
# loss, with dropout on. It has too many weights to test one at a time. As in lesson 5, we move each array of weights in
# a few random directions.


# %%
def check_team(team):
    def loss(*weights):  # these are the team's own weights, so it uses them already
        logits, _ = team(*batch(sample))
        return nn.cross_entropy(logits, targets[sample])

    team.dropout.p = 0.2  # the check draws the same factors in every call
    return nn.gradcheck(loss, *team.parameters(), directions=3)


nn.manual_seed(0)
check_team(Team(D=6, H=5, N=3))

# %% [markdown]
# This one check tests the embedding, the image's matrix, the GRUs, our `attend` and the last layers, and also the way
# in which they are connected.
#
# ## Train it three times
#
# The paper starts with a dropout *rate* (the probability $p$ of lesson 7) of 0.5, and lowers the rate after each epoch
# (each pass over the training set). Then every unit learns at first, and the units can specialise later. The paper's
# learning rate starts at 0.001. It is halved whenever an epoch does not improve the accuracy on the validation set. Our
# team is very small and trains for only ten epochs. So we start dropout at 0.2, and we keep the learning rate at 0.01.
#
# Training uses random numbers for the initial weights, the order of the examples and dropout. A *seed* is a number that
# fixes all these random numbers. The result of one *run* (one complete training) may be caused only by chance, so we
# train with three seeds. **This cell takes up to half a minute.**


# %%
def fit(team, examples, seed, epochs=10):
    """Train on the questions that have these row numbers."""
    rng = np.random.default_rng(seed)
    adam = nn.Adam(team.train().parameters(), lr=0.01)
    for epoch in range(epochs):
        team.dropout.p = 0.2 * 0.8**epoch
        for rows in np.array_split(rng.permutation(examples), len(examples) // 64):
            logits, _ = team(*batch(rows))
            adam.zero_grad()
            nn.cross_entropy(logits, targets[rows]).backward()
            adam.step()
    return team.eval()  # turns dropout off


def trained_team(seed, N, examples):
    nn.manual_seed(seed)
    return fit(Team(D=24, H=16, N=N), examples, seed)


teams = [trained_team(seed, N=2, examples=train) for seed in range(3)]

# %% [markdown]
# Have the teams learned anything? We measure their accuracy, the fraction of right answers, on the validation set. The
# first row is a baseline that learns almost nothing: it always gives the most common answer for each kind of question.

# %%
KINDS = ["sentiment", "yes/no", "colour", "number"]
# For each kind: True for the validation questions of that kind.
of_kind = {kind: kinds[validation] == kind for kind in KINDS}


def print_heading(title):
    print(f"{title:20}" + "".join(f"{kind:>11}" for kind in KINDS))


def print_accuracy(name, predictions):
    right = predictions == targets[validation]
    accuracies = [right[of_kind[kind]].mean() for kind in KINDS]
    print(f"{name:20}" + "".join(f"{accuracy:11.0%}" for accuracy in accuracies))


def most_common_answer(kind):
    return np.bincount(targets[train][kinds[train] == kind]).argmax()


print_heading("")
print_accuracy("most common answer", [most_common_answer(k) for k in kinds[validation]])
attention_weights = []  # for each team, an array of shape (questions, N)
for seed, team in enumerate(teams):
    logits, a = team(*batch(validation))
    print_accuracy(f"team with seed {seed}", logits.data.argmax(axis=1))
    attention_weights.append(a)

# %% [markdown]
# One set of weights has learned both tasks. The accuracy on sentiment and on numbers is far above the baseline. (On
# sentiment it stays near 50% for some epochs, and then rises quickly. With some seeds, ten epochs are too few.)
#
# The accuracy on yes/no and colour questions is lower. These questions ask about one shape in the image. But the GRUs
# read the image before they know the question, so they do not know which shape to remember.
#
# ## Why train on both tasks at the same time?
#
# Every batch above mixed reviews with questions about images. A person can learn one subject first, and another
# afterwards. Let us train a new team in that way: first only on the images, and then only on the reviews.
#
# **Predict:** after the second training, how accurate is it on the images? Then run the cell.


# %% tags=["predict"]
def print_team(name, team):
    print_accuracy(name, team(*batch(validation))[0].data.argmax(axis=1))


is_review = kinds[train] == "sentiment"
print_heading("")
in_sequence = trained_team(seed=1, N=2, examples=train[~is_review])
print_team("first the images", in_sequence)
print_team("then the reviews", fit(in_sequence, train[is_review], seed=1, epochs=20))
print_team("both together", teams[1])

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# It has lost much of the first task. On some kinds of question it is now worse than the baseline. The loss of the
# second training contains only reviews, so nothing keeps the weights near the values that the images need.
#
# </details>
#
# This is called *catastrophic forgetting*. It is the authors' reason for multi-task learning: if every batch has both
# tasks, a change that damages one task raises the loss immediately.
#
# ## Do the units specialise?
#
# The paper studied teams of two units. Often one unit got more attention for the questions with two possible answers
# (sentiment and yes/no). The other unit got more attention for the questions with many possible answers.
#
# Let us look for the same effect. The plot shows $a_1$, the attention weight of unit 1, for every validation question.
# Unit 2 gets the rest, $1 - a_1$. If the units specialise, the black lines of one seed have different heights.

# %% tags=["figure"]
fig, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True)
for seed, (ax, a) in enumerate(zip(axes, attention_weights)):
    for place, kind in enumerate(KINDS):
        a_1 = a[of_kind[kind], 0]
        across = place + np.linspace(-0.25, 0.25, len(a_1))
        ax.plot(across, a_1, ".", color=draw.BLUE if place < 2 else draw.ORANGE, ms=2)
        ax.hlines(a_1.mean(), place - 0.38, place + 0.38, color="black")
    ax.axhline(0.5, color=draw.GREY, linestyle=":")
    ax.set(title=f"seed {seed}", ylim=(0, 1))
    ax.set_xticks(range(4), KINDS, size=9)
axes[0].set_ylabel("attention weight of unit 1, $a_1$")
fig.supxlabel(
    "A dot is one question (blue: two possible answers; orange: four). "
    "A black line is the mean.",
    size=10,
)
draw.show(
    "The attention weight of unit 1 for four kinds of question, with three seeds. The "
    "means differ between kinds, and between seeds. No dot reaches 0 or 1."
)

# %% [markdown]
# The next cell sorts the kinds by their mean $a_1$, and cuts that list into two groups at the largest gap between two
# neighbours. The paper's division has sentiment and yes/no in one group, and the other two kinds in the other. If that
# gap is below 0.1, we say that there are no clear groups.


# %%
def division(a):
    means = {kind: a[of_kind[kind], 0].mean() for kind in KINDS}
    order = sorted(KINDS, key=means.get)
    gaps = np.diff([means[kind] for kind in order])
    cut = gaps.argmax() + 1
    parts = [f"{kind} {means[kind]:.2f}" for kind in order]
    if gaps.max() < 0.1:
        return ", ".join(parts) + " → no clear groups"
    papers = set(order[:cut]) in ({"sentiment", "yes/no"}, {"colour", "number"})
    groups = ", ".join(parts[:cut]) + " | " + ", ".join(parts[cut:])
    return groups + (" → the paper's" if papers else " → another division")


for seed, a in enumerate(attention_weights):
    print(f"seed {seed}:", division(a))

# %% [markdown]
# Your numbers may differ from ours. Different computers round slightly differently, and training makes such differences
# grow. So here are also the results of a longer experiment, with the seeds 0 to 11.
#
# 1. **Does the attention depend on the kind of question?** Often it does. Nine of the twelve runs had two clear groups,
#    although the model never sees the kinds. The other three teams were about as accurate. So a team can specialise,
#    but it does not need to.
# 2. **Do the units divide the questions in the same way in every run?** No. The nine runs had five different divisions.
#    The most common one, in four runs, separated the reviews from all the questions about images.
# 3. **Do they divide the questions in the paper's way?** None of the twelve runs did. We have seen it in two of 24
#    other runs. There are only seven ways to put four kinds into two groups, so that can happen by chance.
#
# With only one run, we could have believed that a chance result is a general rule. The paper itself says that its
# division "was not universally the case across runs and model sizes". In other words, it did not always happen.
#
# ### Five units
#
# With five units, the authors expected five smaller tasks, one for each unit. They found something else, which Figure 4
# of the paper shows with four examples. The units worked in *groups*: two units shared most of the attention for yes/no
# questions, and two other units shared it for colour questions. We train one team of five, and compare.

# %%
_, a_of_five = trained_team(seed=0, N=5, examples=train)(*batch(validation))
our_five = [a_of_five[of_kind[kind]].mean(axis=0) for kind in KINDS]
papers_five = {
    "What color is the plate?": [0.0579, 0.0576, 0.0612, 0.4065, 0.4168],
    "Are the people in the ocean?": [0.1430, 0.4050, 0.3233, 0.0641, 0.0644],
    "Is the cat lying on the carpet?": [0.1645, 0.3777, 0.3451, 0.0560, 0.0567],
    "What are they eating?": [0.3260, 0.1475, 0.2504, 0.1341, 0.1420],
}

# %% tags=["figure"]
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 2.9))
style = {"columns": list("12345"), "numbers": ".2f", "limit": 0.6, "xlabel": "unit"}
draw.heatmap(list(papers_five.values()), left, rows=list(papers_five), **style)
draw.heatmap(our_five, right, rows=KINDS, **style)
left.set(title="the paper: single questions")
right.set(title="ours: the mean of each kind")
draw.show(
    "The attention weights of five units. In the paper, units 4 and 5 share a colour "
    "question, and units 2 and 3 share two yes/no questions. In our team too, several "
    "units share the attention for each kind."
)

# %% [markdown]
# In our team too, no kind of question belongs to one unit. So the team works partly as an ordinary ensemble, which
# takes a mean of several models. The authors also saw more equal weights for difficult questions with many possible
# answers, as in the last row on the left. They suggest a cause for the groups: all the units read the same embedding
# table, so they may learn similar things. The next section finds another cause, in the formula.
#
# ## The tanh limits the attention weights
#
# No dot in the plot reaches 0 or 1. The formula explains why. Take two units, and leave out the biases for now. Divide
# the numerator and the denominator of the softmax by $\exp c_1$:
#
# $$
# \begin{aligned}
# a_1 &= \frac{\exp c_1}{\exp c_1 + \exp c_2} \\
# &= \frac{1}{1 + \exp(c_2 - c_1)} = \sigma(c_1 - c_2).
# \end{aligned}
# $$
#
# Here $\sigma$ is the sigmoid function, as in lesson 8.
#
# Each $c_i$ is the output of a $\tanh$, so it lies between $-1$ and 1. Therefore $c_1 - c_2$ lies between $-2$ and 2,
# and $a_1$ lies between $\sigma(-2) = 0.1192$ and $\sigma(2) = 0.8808$. With the biases $b_a = (b_1, b_2)$, the limits
# are $\sigma(\pm 2 + b_1 - b_2)$. The biases can move the limits, but the limits are the same for all questions.


# %%
def attention_of_unit_1(model, difference):
    """a_1, for a team of two units, when c_1 − c_2 has this value."""
    b_1, b_2 = model.b_a.data
    return 1 / (1 + np.exp(-(difference + b_1 - b_2)))


for seed, (team, a) in enumerate(zip(teams, attention_weights)):
    low, high = attention_of_unit_1(team, -2), attention_of_unit_1(team, 2)
    smallest, largest = a[:, 0].min(), a[:, 0].max()
    print(f"seed {seed}: the limits are {low:.3f} and {high:.3f};", end=" ")
    print(f"the dots go from {smallest:.3f} to {largest:.3f}")
    assert low - 1e-6 <= smallest and largest <= high + 1e-6

# %% [markdown]
# The largest attention weights in Figure 3 of the paper are 87.07% and 87.76%. If the biases of that model were small,
# these are almost the largest values that its formula allows.
#
# The same limit holds for five units. One attention weight can be at most $\exp 2 \approx 7.4$ times another, and the
# largest ratio in the paper's Figure 4 is $41.68 / 5.76 = 7.2$. With small biases, one unit can get at most
# $7.4 / (7.4 + 4) = 0.65$. So five units must always share their work.
#
# The limit has an advantage. Unless the biases are large, every unit always gets some attention, so every unit
# continues to learn.
#
# It also has a disadvantage. When $c_i$ is near $-1$ or 1, we say that the $\tanh$ is *saturated*. Its derivative
# $1 - c_i^2$ is then near 0, so step 3 passes almost no gradient, and the scores almost stop learning. In the plot,
# this looks like a dense horizontal line of dots. Such a line near the middle means that both scores are saturated at
# the same end. A line at one of the limits means that they are saturated at opposite ends.
#
# ## A team that was trained on real data
#
# The course includes a team of two units that is already trained. Such a model is called *pretrained*. This one learned
# from the paper's data: real film reviews, and the questions of the data set *VQA* (Visual Question Answering). It did
# not see the photographs of VQA, so it can only guess what a photograph probably shows. Add some questions of your own.

# %%
pretrained = ateam.load("pretrained")
my_questions = [
    "a warm, funny and moving film",
    "a dull, lifeless mess",
    "What color is the grass?",
    "What color is the bus?",
    "Is the dog asleep?",
    "How many people are there?",
    "What sport is this?",
    "What is the capital of France?",
]
print(f"{'TEXT':32} {'ANSWER':9} PROBABILITY    a_1")
for my_question in my_questions:
    reply = pretrained.ask(my_question)
    numbers = f"{reply.probability:11.0%} {reply.attention[0]:6.3f}"
    print(f"{my_question:32} {reply.answer:9} {numbers}")

print()
for difference in (-2, 0, 2):
    value = attention_of_unit_1(pretrained.model, difference)
    print(f"If c_1 − c_2 = {difference:2}, then a_1 = {value:.3f}")

# %% [markdown]
# We did not tell the team which task a text belongs to. But it answers a review with a sentiment, and a colour question
# with a colour. It is almost sure about the grass. It is not sure about the bus, which is reasonable, because it cannot
# see the bus. It knows no geography, and the low probability of its last answer shows that.
#
# Now look at the column $a_1$. All its numbers are close to one of two values, and the last two lines predict both
# values. For the yes/no question, the two scores are saturated at the same end of the $\tanh$. For the questions with
# many possible answers, they are saturated at opposite ends. So these units do specialise, but only partly in the
# paper's way: a review can be in either group.
#
# A GRU reads from left to right. So we can also watch how the answer changes while the team reads. We give it the first
# word of a review, then the first two words, and so on. (In these reviews, a "thin" plot is a weak story, and the
# "cast" is the actors.)


# %%
def probability_of_positive(review_words):
    # The lexicon holds the words and the answers that the team knows.
    review = Question(" ".join(review_words), answer="", kind="")
    inputs = Inputs([review], pretrained.lexicon, features=None)
    logits, _ = pretrained.model(inputs.batch(np.array([0])))
    return nn.softmax(logits).data[0, pretrained.lexicon.answers.index("positive")]


two_reviews = [
    "the plot is thin , but the cast is wonderful",
    "the cast is wonderful , but the plot is thin",
]
curves = [
    [probability_of_positive(review[:count]) for count in range(1, len(review) + 1)]
    for review in map(str.split, two_reviews)
]

# %% tags=["figure"]
fig, axes = plt.subplots(1, 2, figsize=(9, 3), sharey=True)
for ax, review, curve in zip(axes, two_reviews, curves):
    ax.plot(curve, "o-", color=draw.BLUE)
    ax.set(ylim=(-0.05, 1.05), xlabel="the last word that the team has read")
    ax.set_xticks(range(len(curve)), review.split(), rotation=45)
axes[0].set_ylabel("probability of “positive”")
draw.show(
    "The probability of the answer positive after each word of two reviews. The review "
    "that ends with wonderful ends high, and the review that ends with thin ends low."
)

# %% [markdown]
# The two reviews have the same words in a different order. A model that only counts words must give them the same
# answer. The team's answer depends on the second half of each review, as a person's answer would. Has it understood the
# word "but", or does it only remember the last words best? To find out, replace "but" by "although" and run the last
# two cells again. For a person, that change reverses both answers.
#
# ### Optional: ask about a photograph of your own
#
# A second trained team, `pretrained-pictures`, can see. The CNN Inception turns a photograph into 2,048 features, as in
# lesson 10. **Its weights are a download of about 100 MB, the first time.**
#
# We had only 5,000 photographs for training. With so few, the paper's method, in which the image is the first word,
# helped to name objects, but lowered the score on all the questions together. So this team uses another method. All the
# weights of the team above stay as they are. For each answer, it stores the mean features of the training images with
# that answer. An image raises the scores of the answers whose mean is near to its own features. A gate (lesson 8),
# computed from the question, says how much.
#
# This team can name common animals, sports, rooms and vehicles. It cannot count, and it mostly guesses colours and the
# answers "yes" and "no". To try it, write the name of your file in place of `None`.

# %% tags=["network"]
my_photograph = None  # or a file in this folder, such as "cat.jpg"
if my_photograph:
    seen = ateam.load("pretrained-pictures").ask("What animal is this?", my_photograph)
    print(f"{seen.answer}  (probability {seen.probability:.0%})")

# %% [markdown]
# ## The paper's claims on the real data
#
# So far we have trained only on generated tasks. The paper uses two real data sets.
#
# - **The Stanford Sentiment Treebank (SST)** has 11,855 sentences from film reviews. A *treebank* stores each sentence
#   as a tree of its *phrases*, which are groups of neighbouring words. People gave a label to every phrase. So "not
#   very good" also gives the examples "very good" and "good". Training uses all these phrases. They are many more than
#   the sentences, and they show exactly what a word such as "not" changes. Evaluation uses only whole sentences. We
#   leave out everything that has the label "neutral".
# - **VQA** has three questions about each of its photographs, and ten people answered each question. The target is
#   their most common answer. An answer of several words, such as "fire hydrant", is one class.
#
# One run on them takes from minutes to hours, so we have stored our results. The picture shows them beside those of the
# paper's Table 1. Each row is a team, with its number of units and their width. One unit is one GRU. The narrow teams
# score much lower, so they have their own axes.

# %% tags=["figure"]
measured.draw_teams()
draw.show(
    "The accuracy of several sizes of team on VQA and on SST. A diamond is the "
    "published score, and a circle is one of our runs. On VQA, more units raise the "
    "published score much more than they raise ours. Our wide GRU is above our teams."
)

# %% [markdown]
# Do not compare a circle with its diamond too closely. The paper's teams saw the photographs, and ours saw only the
# questions. Ours also had another optimiser: Muon, from lesson 6. A claim is about the difference between two rows,
# so compare circles with circles, and diamonds with diamonds.
#
# The circles of one row differ only in their seed. The distance from the lowest to the highest is their *range*. It
# shows how large a difference can be by chance. We call the larger of two models' ranges the *noise*. If one model has
# a single seed, we take twice the other's range. We accept a difference only if it is above the noise. SST's validation
# set is small, so there it must also be above 1.2 points. Otherwise the verdict is "cannot be told". That does not mean
# that the claim is false. "Direction only" means that the better model is the same as in the paper, but that our
# difference is less than half of the paper's, or more than twice as large. "About as good" means within one point.

# %%
Markdown(measured.team_claims())

# %% [markdown]
# The numbers are differences in accuracy, in percentage points. The first row is the paper's main claim, and in our
# runs it fails. The ten units scored 41.52 and 41.57 on VQA, and the wide GRU scored 42.29 and 42.26. That gap is much
# larger than the range of either model. But the team trained in a fifth of the time, and our runs had no photographs.
#
# The paper gives one score for each team, so we cannot know its range. `docs/results.md` has our scores, and the
# commands that gave them.
#
# ## The paper's future work
#
# A paper usually ends with ideas that its authors have not yet tested. The course has built these ideas, in the folder
# `models/extras/`. Each is a subclass of `AttentionTeam` that changes one thing. You choose one with an option of the
# training command, `--extra NAME`. You can test an idea of your own in the same way: write a subclass `MyTeam` in a
# file `my_team.py`, and give `--extra my_team:MyTeam`.
#
# | The authors' question | The change | `NAME` |
# |---|---|---|
# | Does the shared embedding make the units similar? | Each unit has its own table $L$ | `own-embeddings` |
# | | Each unit reads its own columns of $L$ | `sliced-embedding` |
# | Would the units specialise more if only one were used? | Use the unit with the largest $a_i$ | `hard-best` |
# | | Draw unit $i$ with the probability $a_i$ | `hard-sampled` |
# | Must every unit read every question? | The leader chooses from the units' past states. Only one runs | `past` |
# | Must a unit be a GRU? | A unit is a convolution over the words | `convolution` |
# | Can the units be trained first, each alone? | They come from earlier runs, and do not change | `pretrained` |
# | Can the team learn its own features of an image? | A small CNN is trained with the team | `cnn` |
#
# The authors also wanted to add a third task, *bAbI*. It has 20 kinds of generated story, each with a question: "Mary
# went to the kitchen. John went to the garden. Where is Mary?" The story and the question together become one text, so
# the model needs no change. The option `--babi 1` adds the first kind.
#
# ### Hard attention
#
# Our attention is *soft*: every unit gets a part of it. *Hard attention* gives the weight 1 to one unit, and 0 to all
# the others. Let $k$ be the unit with the largest $a_i$. We replace $a$ by the one-hot vector $u$:
#
# $$
# \begin{aligned}
# u_i &= \delta_{ik} \\
# \tilde m &= \sum_i u_i \, m_i = m_k
# \end{aligned}
# $$
#
# Now there is a problem. A small change of the scores does not change which one is largest. So the true gradient of
# every score is 0, and the team can never learn to choose another unit.
#
# The *straight-through estimator* (Bengio, Léonard and Courville, "Estimating or Propagating Gradients Through
# Stochastic Neurons for Conditional Computation") uses a false gradient on purpose. The forward pass uses $u$. The
# backward pass treats the step from $a$ to $u$ as if it changed nothing:
#
# $$
# da = du.
# $$
#
# So a unit that was not chosen still gets a higher score if its state would have lowered the loss. This is not the
# gradient of the loss, but it often points in a useful direction. You write this backward pass in exercise 5.
#
# ## Summary
#
# - Several narrow GRUs have fewer weights than one wide GRU with the same total width. In our runs they trained five
#   times as fast, and scored 0.7 points lower on VQA.
# - Attention can combine any set of vectors. Here they are the last states of the units, so the team is an ensemble.
# - A network that learns one task after another forgets the first. Training on both together prevents that.
# - The units can specialise, but the result depends on the seed. Train several times before you make a claim.
#
# ## Exercises
#
# ### Exercise 1 (derive): what does the leader do?
#
# Suppose that we remove the $\tanh$, so that the attention weights can come close to 0 and 1. The score is then
# $c_i = w_m \cdot m_i + w_e \cdot e$.
#
# 1. Use step 2 to find $\sum_i dc_i$.
# 2. Use that result to find $de$. What would the leader learn?
# 3. Explain the same result from the forward pass.
#
# <details><summary>Hint</summary>
#
# Move $d\tilde m$ outside the sum. What are $\sum_i a_i m_i$ and $\sum_i a_i$? For part 3: what happens to the output
# of a softmax when you add the same number to all its inputs?
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* The attention weights sum to 1, so
#
# $$
# \begin{aligned}
# \sum_i dc_i &= d\tilde m \cdot \Big( \sum_i a_i m_i - \tilde m \sum_i a_i \Big) \\
# &= d\tilde m \cdot (\tilde m - \tilde m) = 0.
# \end{aligned}
# $$
#
# *Part 2.* Without the $\tanh$, $ds_i = dc_i$. So $de = \left( \sum_i ds_i \right) w_e = 0$. The leader gets no
# gradient, and it learns nothing.
#
# *Part 3.* The leader adds the same number, $w_e \cdot e$, to every score. That does not change the softmax, so the
# leader has no effect on the output.
#
# So in the paper's formula, the leader has an effect only because $\tanh$ is not a straight line. The leader can move
# all the $s_i$ to a flat part of the curve, which makes the scores nearly equal. Or it can move them to the steep part.
# But $\tanh$ is an increasing function, so the leader can never change which unit has the highest $c_i$.

# %% [markdown]
# ### Exercise 2 (write): a leader that can choose
#
# Here is another score, with which the leader can change the order of the units. A learned matrix $B$ multiplies the
# leader's state, and each unit is compared with the result. There is no $\tanh$ and no bias.
#
# $$
# \begin{aligned}
# c_i &= m_i \cdot (B e) \\
# a &= \mathrm{softmax}(c) \\
# \tilde m &= \sum_i a_i \, m_i
# \end{aligned}
# $$
#
# Write the backward function for one question, with no batch axis. Use only NumPy.
#
# | Argument | Shape | Meaning |
# |---|---|---|
# | `m` | (N, H) | one row for each unit |
# | `e` | (H,) | the leader's state |
# | `B` | (H, H) | the matrix |
# | `a` | (N,) | the attention weights, from the forward pass |
# | `dm_tilde` | (H,) | the upstream gradient $d\tilde m$ |
#
# Return `dm, de, dB`, with the shapes of `m`, `e` and `B`.
#
# <details><summary>Hint</summary>
#
# Steps 1 and 2 do not change, and there is no step 3. Write $q = B e$, so that $c_i = m_i \cdot q$. Each $m_i$ appears
# in one score, and $q$ appears in all the scores. When you have $dq$, use the rule of lesson 8 for a matrix times a
# vector to find $de$ and $dB$. Do not forget step 5.
#
# </details>


# %%
def choosing_leader_backward(m, e, B, a, dm_tilde):
    # BEGIN SOLUTION
    q = B @ e
    m_tilde = a @ m
    dc = a * ((m - m_tilde) @ dm_tilde)  # step 2: (N,)
    # One path goes through the weighted sum, and one goes through the score.
    dm = np.outer(a, dm_tilde) + np.outer(dc, q)
    dq = dc @ m  # Σ_i dc_i m_i
    return dm, B.T @ dq, np.outer(dq, e)
    # END SOLUTION


lessons.check("choosing_leader_backward", choosing_leader_backward)

# %% [markdown]
# ### Exercise 3 (write): count all the weights
#
# So far we have counted only the weights of the GRUs. Write a formula for the number of weights in a whole `Team`,
# including the biases. The team has `V` words in its vocabulary (`<unknown>` is one of them) and `A` possible answers.
# Its word vectors have the width `D`. It has `N` units, where `N` is at least 2, and each unit has the width `H`. Use
# only arithmetic: do not build a model.
#
# Then call your function with 20,000 words, 3,000 answers, $D = 300$, $H = 100$ and $N = 10$. Are most of the weights
# in the GRUs?
#
# <details><summary>Hint</summary>
#
# Read `Team.__init__` line by line. Seven of its lines make weights, so write seven terms. `nn.Linear(p, q)` has
# $p \, q$ weights in its matrix. It also has $q$ biases, unless you see `bias=False`.
#
# </details>


# %%
def team_size(V, A, D, H, N):
    # BEGIN SOLUTION
    inputs = V * D + 2048 * D  # L and W_I
    grus = (N + 1) * 3 * H * (H + D + 1)
    attention = 2 * H + N  # W_a and b_a
    outputs = (H * H + H) + (H * A + A)  # W and output, with their biases
    return inputs + grus + attention + outputs
    # END SOLUTION


lessons.check("team_size", team_size)

# %% [markdown] tags=["solution"]
# **Solution.** With those sizes, the team has 8,251,010 weights. The embedding table has 6 million of them. The GRUs
# have only 1,323,300, which is about one sixth. So smaller GRUs make the whole model only somewhat smaller.

# %% [markdown]
# ### Exercise 4 (try and explain): constant attention weights
#
# A large attention weight shows that the team *uses* a unit. It does not show that the team *needs* that unit. To test
# this, we can ignore the scores and use the same attention weights for every question.
#
# Call the function `with_fixed_attention` below with `[1, 0]`, with `[0, 1]` and with `[0.5, 0.5]`. Compare the results
# with the table of accuracies above.
#
# 1. Which lowers the accuracy more: removing one unit, or giving both units the same attention weight?
# 2. Suppose that the accuracy on one kind of question falls when you remove unit 1. Does that prove that the state of
#    unit 2 has no information about that kind?
#
# <details><summary>Hint</summary>
#
# Think of the limits on the attention weights. Which weighted sums did stage 3 see during training?
#
# </details>


# %%
def with_fixed_attention(a):
    print_heading(f"a = {a}")
    for seed, team in enumerate(teams):
        m, _ = team.read(*batch(validation))  # (questions, N, H)
        m_tilde = (m * np.array(a)[:, None]).sum(axis=1)
        print_accuracy(f"seed {seed}", team.answer(m_tilde).data.argmax(axis=1))


# BEGIN SOLUTION
for fixed in ([1, 0], [0, 1], [0.5, 0.5]):
    with_fixed_attention(fixed)
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** *Part 1.* The details depend on the seed, but removing a unit usually lowers the accuracy more. With
# equal attention weights, $\tilde m$ is the mean of the units' states, and the leader has no effect. In our experiment
# with twelve seeds, most teams then lost only a few percentage points on most kinds. Five teams lost much more on
# sentiment. So a large part of what these teams can do does not depend on their attention.
#
# *Part 2.* No. Because of the limits on the attention weights, stage 3 was never trained on the state of one unit
# alone. So `[0, 1]` gives it a kind of input that it has never seen. The information may be in the state of unit 2, in
# a form that stage 3 cannot use. A better test keeps unit 2 fixed, and trains a new stage 3 on its state alone.

# %% [markdown]
# ### Exercise 5 (write): the straight-through gradient
#
# Write the backward function of hard attention for one question, with the straight-through estimator. Treat the
# scores $c$ as an input of their own, which does not depend on $m$. The forward pass is
#
# $$
# \begin{aligned}
# a &= \mathrm{softmax}(c) \\
# u &= \text{the one-hot vector of the largest } a_i \\
# \tilde m &= \sum_i u_i \, m_i
# \end{aligned}
# $$
#
# `m` has the shape (N, H), `a` has (N,), and `dm_tilde` has (H,). No two elements of `a` are equal. Return `dm, dc`.
# Use only NumPy.
#
# <details><summary>Hint</summary>
#
# Use step 1 with $u$ in place of $a$, to find $dm$ and $du$. Is $du_i$ equal to 0 for a unit that was not chosen? Then
# set $da = du$, and go back through the softmax. Use the first line of step 2. Its last line is false here, because
# $\sum_j a_j m_j$ is no longer $\tilde m$.
#
# </details>


# %%
def straight_through_backward(m, a, dm_tilde):
    # BEGIN SOLUTION
    u = np.eye(len(a))[a.argmax()]
    dm = np.outer(u, dm_tilde)  # only the chosen unit's state was used
    da = m @ dm_tilde  # this is du, which goes straight through to a
    return dm, a * (da - a @ da)  # the softmax made a, so its rule uses a
    # END SOLUTION


lessons.check("straight_through_backward", straight_through_backward)

# %% [markdown]
# How can we test a gradient that is false on purpose? It is the true gradient of another function. Compute the
# difference $u - a$ once, keep it constant, and use $a + (u - a)$ as the attention weights. At our point these are
# equal to $u$, but they change when $a$ changes. When your function passes, the next cell checks it against both
# functions. It must fail for hard attention itself, at input 1, where the finite differences give 0.


# %%
def check_straight_through(keep_the_difference):
    rng = np.random.default_rng(0)
    m = nn.Parameter(rng.standard_normal((3, 4)))
    c = nn.Parameter(np.array([0.2, 0.9, -0.4]))
    difference = np.eye(3)[1] - nn.softmax(c).data  # u − a

    def op(m, c):
        M, a = m.data, nn.softmax(c).data
        u = a + difference if keep_the_difference else np.eye(3)[a.argmax()]
        return nn.record(u @ M, (m, c), lambda dy: straight_through_backward(M, a, dy))

    print(nn.gradcheck(op, m, c))


for keep_the_difference in (False, True):
    print("a + constant:  " if keep_the_difference else "hard attention:", end=" ")
    try:
        check_straight_through(keep_the_difference)
    except NotImplementedError:
        print("run this cell again when you have finished exercise 5.")
    except Exception as error:
        print(error)

# %% [markdown]
# ## Train on the real data
#
# Run each of these commands in a new cell. The first trains a full-sized team on the generated tasks. The other two
# download SST and VQA. They train the two models of our first table, which takes much longer.
#
# ```sh
# !python -m models.ateam train
# !python -m models.ateam train --sst --vqa --units 10 --hidden 100 --out runs/team
# !python -m models.ateam train --sst --vqa --units 1 --hidden 1000 --out runs/wide
# ```
#
# Two more options repeat smaller experiments of the paper. `--output vocabulary` allows every word of the vocabulary as
# an answer, as the authors did. `--max-words 8000` keeps only the most common words, which they found could make
# learning easier.
#
# With these commands, the two models see the questions but not the photographs. To use the photographs too, make a file
# with the `features` command of lesson 10, and add `--features FILE`. The paper used the photographs, and reports these
# accuracies:
#
# | Model | VQA | Reviews |
# |---|---:|---:|
# | the team | 41.44% | 80.50% |
# | one wide GRU | 40.90% | 81.42% |
#
# The differences are small, and in our runs the wide GRU was the better one on VQA. If you see a difference of this
# size in your own runs, repeat them with another `--seed` before you trust it.
