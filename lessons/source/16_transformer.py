# %% [markdown]
# # 16. A Transformer that writes
#
# **You need:** lessons 1 to 9, especially embeddings and layer norm (lesson 7) and attention (lesson 9). You do not
# need lessons 11 to 15. **Time:** about two hours.
#
# Complete this text: "The gradient of the lo". You probably chose "ss". To do that, you used what you know about
# spelling, about grammar and about this course. A network that predicts text well must learn such things too.
#
# **Can a network learn to write, if we only ask it to predict the next character?**
#
# In this lesson you build a small *GPT* (generative pre-trained Transformer), and train it. "Generative" means that it
# writes text, and "pre-trained" means that it first learns from general text, before any special task. It has the same
# design as the published model GPT-2, whose real weights you load in lesson 17. You already know most of its parts.

# %%
import textwrap

import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw
from lessons.diagrams import transformer as diagrams
from lessons.examples import gpt
from lessons.gpt.text import encode_and_split

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## Predicting the next token
#
# A *language model* reads some tokens, and gives a probability to each token that could come next. This task is
# *next-token prediction*. Here a token is one character, so the *vocabulary*, the set of all tokens, is small.
#
# Our text is the explanations of this course, without the code. **To use your own text**, write the name of a file in
# place of `None`. It should have 100,000 characters or more. The end of the text is *held out*: we never train on it,
# and use it only for evaluation. So it is our validation set (lesson 5).

# %%
characters, seen, held_out = encode_and_split(None)  # or encode_and_split("book.txt")


def decode(ids):
    return "".join(characters[i] for i in ids)


print(f"{len(characters)} different characters")
print(f"{len(seen):,} for training, and {len(held_out):,} held out")
print(seen[:12], "is", repr(decode(seen[:12])))

# %% [markdown]
# Nobody has to write the targets, because they are in the text itself. Take a few neighbouring characters, which we
# call a *window*. The target at each position is the character that follows it. So one window of $T$ inputs gives $T$
# examples.

# %% tags=["figure"]
diagrams.next_token("the loss ")
draw.show(
    "The characters of 'the loss' go into the model. Each one has its target above it,"
    " which is the next character: h above t, e above h, and so on."
)

# %% [markdown]
# Each example is a classification, with one class for each character. So the loss is the cross-entropy of lesson 4.
# With $c_t$ for the character at position $t$:
#
# $$
# L = -\frac{1}{T} \sum_{t=0}^{T-1} \log p(c_{t+1} \mid c_0, \dots, c_t).
# $$
#
# The vertical line means "given": $p(c_{t+1} \mid \dots)$ is the probability that the model gives to the right next
# character, after it has read the characters up to $t$.
#
# We report $L / \log 2$, which is called *bits per character*. A loss of $b$ bits means that the model is as unsure as
# someone who must choose among $2^b$ equally likely characters. Smaller is better.
#
# ## A baseline: count the pairs
#
# A *baseline* is a simple method with which we compare a new method. Ours is the *bigram* model. It looks only at the
# last character, and counts what followed that character in the training text.

# %%
counts = np.full((len(characters), len(characters)), 0.1)  # no probability is 0
np.add.at(counts, (seen[:-1], seen[1:]), 1)
bigram = counts / counts.sum(axis=1, keepdims=True)  # bigram[a, b] = p(b | a)
bigram_bits = -np.log2(bigram[held_out[:-1], held_out[1:]]).mean()
print(f"equal probabilities: {np.log2(len(characters)):.2f} bits per character")
print(f"bigram:              {bigram_bits:.2f} bits per character\n")

bigram_text, bigram_rng = [held_out[0]], np.random.default_rng(0)
for _ in range(80):
    bigram_text.append(bigram_rng.choice(len(characters), p=bigram[bigram_text[-1]]))
print(decode(bigram_text))

# %% [markdown]
# The last lines show how any language model writes: draw a token from its probabilities, add it to the text, and
# repeat. The bigram's pairs of letters look like English, but its words do not. We need a model that reads more of the
# text. The number of tokens that a model can read is its *context*.
#
# ## The whole model

# %% tags=["figure"]
diagrams.model()
draw.show(
    "On the left, from the bottom up: ids, embeddings, several blocks, a layer norm, a"
    " product with the embedding table, and logits. On the right, one block. A residual"
    " path goes straight up. Two branches leave it and are added back: layer norm with"
    " attention, and layer norm with a feed-forward network."
)

# %% [markdown]
# Read the left side from the bottom up. Each token becomes a vector, which is its row of the embedding table $E$.
# Attention does not know the order of its inputs (lesson 9). So we add a second learned vector for the position: row
# $t$ of another table, $P$. This table is the *position embedding*. It is a position encoding (exercise 5 of lesson 9)
# that is learned.
#
# $$
# x_t = E[c_t] + P[t].
# $$
#
# The vectors then go through several *blocks*. All blocks have the same design, but each has its own weights. A network
# that is made of such blocks is a *Transformer* (Vaswani et al., *Attention Is All You Need*). At the top, each vector
# becomes the logits of the next token, which are the scores of lesson 4.
#
# We now look at the parts that are new, one by one.
#
# ## The causal mask
#
# The target of position $t$ is the input of position $t + 1$. If a token could attend to later tokens, the model could
# simply copy the answer. Its loss would be almost 0, and it could not write at all: when it writes, the next token does
# not exist yet. The *causal mask* prevents this. It lets query $i$ attend only to the keys $j \le i$.
#
# Here is a test for it. We take the gradient of each output with respect to each input. Where it is 0, that input has
# no effect on that output.


# %%
def effect_of_inputs(is_causal):
    rows, X = [], np.random.default_rng(0).standard_normal((6, 4))
    for i in range(6):
        x = nn.Tensor(X, requires_grad=True)
        nn.attention(x, x, x, is_causal=is_causal)[i].sum().backward()
        rows.append(np.linalg.norm(x.grad, axis=1))
    return np.array(rows)  # (output i, input j)


print("no effect from the right:", not np.triu(effect_of_inputs(True), 1).any())

# %% tags=["figure"]
figure, axes = plt.subplots(1, 2, figsize=(7.5, 3.4))
for ax, title in zip(axes, ["no mask", "causal mask"]):
    effect = effect_of_inputs(title == "causal mask")
    draw.heatmap(effect, ax, numbers=".2f", title=title)
    ax.set(xlabel="input $j$", ylabel="output $i$")
draw.show(
    "Two tables of the size of the gradient. With no mask, every input has an effect on"
    " every output. With the causal mask, all entries above the diagonal are 0."
)

# %% [markdown]
# Attention is the only part of the model that moves information between positions. So this one mask makes the whole
# model *causal*: no output depends on a later input. One forward pass gives $T$ predictions, none of which has seen its
# target.
#
# ## The feed-forward network, and GELU
#
# After attention has collected information, each position works on it alone. The *feed-forward network* does this. It
# is a network like that of lesson 5, with one hidden layer, and it is applied to each vector separately. Its hidden
# layer is four times as wide as the vector.
#
# Its activation function is *GELU* (Gaussian error linear unit; Hendrycks and Gimpel). ReLU multiplies $x$ by 0 or
# by 1. GELU multiplies $x$ by a factor $\Phi(x)$ (the Greek letter phi) that rises smoothly from 0 to 1. GPT-2 uses
# this form, in which $c$ and $k$ are constants:
#
# $$
# \begin{aligned}
# u &= c \, (x + k x^3), \quad c = \sqrt{2 / \pi}, \quad k = 0.044715 \\
# \Phi &= (1 + \tanh u) \, / \, 2 \\
# y &= x \, \Phi
# \end{aligned}
# $$
#
# The constants make $\Phi(x)$ very close to the probability that a number from `rng.normal(0, 1)` is below $x$. Such
# random numbers are called *Gaussian*, which explains the name.
#
# For the derivative, note that $x$ appears twice in $y = x \, \Phi$. The *product rule*, $(f g)' = f' g + f g'$, gives
# one term for each. Then the chain rule goes through $\tanh$, whose derivative is $1 - \tanh^2$, and through $u$:
#
# $$
# \begin{aligned}
# \frac{\partial y}{\partial x} &= \Phi + x \, \frac{\partial \Phi}{\partial x} \\
# \frac{\partial \Phi}{\partial x} &= \frac{1 - \tanh^2 u}{2} \cdot c \, (1 + 3 k x^2)
# \end{aligned}
# $$


# %%
def gelu_and_derivative(x):
    c, k = np.sqrt(2 / np.pi), 0.044715
    tanh_u = np.tanh(c * (x + k * x**3))
    phi = (1 + tanh_u) / 2
    phi_derivative = (1 - tanh_u**2) / 2 * c * (1 + 3 * k * x**2)
    return x * phi, phi + x * phi_derivative


def check_gelu(function):
    def op(x):
        y, derivative = function(x.data)
        return nn.record(y, (x,), lambda dy: (dy * derivative,))

    try:
        print(nn.gradcheck(op, nn.Tensor(np.linspace(-3, 3, 8), requires_grad=True)))
    except AssertionError as error:
        print(error)


check_gelu(gelu_and_derivative)

# %% tags=["figure"]
figure, axes = plt.subplots(1, 2, figsize=(7.5, 2.8))
line = np.linspace(-4, 3, 400)
for ax, of_gelu, of_relu in zip(
    axes, gelu_and_derivative(line), [np.maximum(line, 0), line > 0]
):
    ax.plot(line, of_gelu, label="GELU")
    ax.plot(line, of_relu, "--", label="ReLU")
axes[0].set(xlabel="$x$", ylabel="$y$")
axes[1].set(xlabel="$x$", ylabel=r"$\partial y / \partial x$")
axes[0].legend()
draw.show(
    "GELU is a smooth version of ReLU, and is a little below 0 for negative x. ReLU's"
    " derivative jumps from 0 to 1. GELU's rises smoothly."
)

# %% [markdown]
# For a small negative $x$, ReLU's derivative is 0, so that neuron learns nothing from the example. GELU's is not 0.
#
# A common mistake is to treat the factor $\Phi$ as a constant, as we can with ReLU's factor. The check finds it.


# %%
def forgets_the_second_term(x):
    y, _ = gelu_and_derivative(x)
    return y, y / x  # only Φ


check_gelu(forgets_the_second_term)

# %% [markdown]
# Here are the two functions inside the engine's op, `nn.gelu`. They call the constants `_C` and `_K`. The backward
# function needs no $\tanh$, because $1 - \tanh^2 u = 4 \, \Phi \, (1 - \Phi)$.

# %%
lessons.show("nn.gelu:_gelu")
lessons.show("nn.gelu:_through_gelu")
assert np.allclose(nn.gelu(nn.Tensor([-1, 2])).data, [-0.158808, 1.954598])
assert np.allclose(gelu_and_derivative(np.array([-1, 2]))[0], [-0.158808, 1.954598])

# %% [markdown]
# ## The block: residual paths and pre-norm
#
# Look again at the right side of the large diagram. A block does not replace $x$. It *adds* two changes to it:
#
# $$
# \begin{aligned}
# x &\leftarrow x + \mathrm{attention}(\mathrm{norm}(x)) \\
# x &\leftarrow x + \mathrm{feedforward}(\mathrm{norm}(x))
# \end{aligned}
# $$
#
# The arrow means "is replaced by". The form $y = x + f(x)$ is a *residual connection*. Its backward pass has two paths,
# and their gradients add:
#
# $$
# dx = dy + (\text{the gradient that comes back through } f).
# $$
#
# The first path passes $dy$ on unchanged. So the gradient of the loss reaches the first block directly, for any number
# of blocks. This is the *residual path*. The other path, through $f$, is a *branch*.
#
# The layer norm (lesson 7) is at the start of each branch, and not on the residual path. This order is called
# *pre-norm*. Each branch always gets inputs of about the same size, and the residual path has only additions.
#
# Let us measure the effect of the residual path. We apply 1, 10 and 40 small layers one after another, with and without
# it.


# %%
def gradient_at_the_input(depth, residual):
    nn.manual_seed(0)
    rng = np.random.default_rng(0)
    x = first = nn.Tensor(rng.standard_normal((8, 32)), requires_grad=True)
    for _ in range(depth):
        branch = 0.5 * nn.Linear(32, 32)(nn.gelu(nn.Linear(32, 32)(x)))
        x = x + branch if residual else branch
    x.backward(rng.standard_normal(x.shape))
    return np.sqrt(np.mean(first.grad.astype(float) ** 2))


for depth in (1, 10, 40):
    sizes = [gradient_at_the_input(depth, residual) for residual in (False, True)]
    print(f"{depth:2} layers: {sizes[0]:.0e} without the path, {sizes[1]:.1f} with it")

# %% [markdown]
# Without the residual path, each of these layers makes the gradient about four times smaller. With it, a useful
# gradient arrives after 40 layers too.
#
# Now we can write the block. The attention is the multi-head self-attention of lesson 9. One linear layer, `qkv`,
# computes the queries, the keys and the values together, which is faster than three layers.


# %%
class Block(nn.Module):
    def __init__(self, width, heads):
        self.heads = heads
        self.norm_1, self.norm_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        batch, length, width = x.shape
        qkv = self.qkv(self.norm_1(x)).reshape(batch, length, 3, self.heads, -1)
        # Each of the three is (batch, heads, length, width / heads).
        q, k, v = (qkv[:, :, i].swapaxes(1, 2) for i in range(3))
        y = nn.attention(q, k, v, is_causal=True)
        x = x + self.mix(y.swapaxes(1, 2).reshape(batch, length, width))
        return x + self.down(nn.gelu(self.up(self.norm_2(x))))


nn.manual_seed(0)
block_input = np.random.default_rng(0).standard_normal((1, 3, 4))
nn.gradcheck(Block(4, heads=2).double(), nn.Tensor(block_input, requires_grad=True))

# %% [markdown]
# We wrote no backward function. The block is made of ops that have one, and the engine joins them.
#
# ## Tied weights
#
# The last layer must turn a vector $h$ into one logit for each token. That needs a matrix with a row for each token. We
# already have one: the embedding table $E$. So we use it again:
#
# $$
# z_j = h \cdot E[j], \qquad \text{or for all tokens at once,} \qquad z = h E^\top.
# $$
#
# A token gets a large logit $z_j$ when $h$ points in the direction of that token's vector $E[j]$. Using one matrix in
# two places is called *tying the weights*. In GPT-2 it saves 39 million weights.
#
# A tensor that is used twice gets the sum of two gradients (lesson 2). You derive both of them in exercise 1.


# %%
class GPT(nn.Module):
    def __init__(self, vocabulary, context, width, heads, layers):
        self.context = context
        self.tokens = nn.Embedding(vocabulary, width, std=0.1)  # E
        self.positions = nn.Embedding(context, width, std=0.1)  # P
        self.blocks = [Block(width, heads) for _ in range(layers)]
        self.norm = nn.LayerNorm(width)

    def forward(self, ids):
        x = self.tokens(ids) + self.positions(np.arange(ids.shape[1]))
        for block in self.blocks:
            x = block(x)  # (batch, length, width)
        return nn.linear(self.norm(x), self.tokens.weight)  # z = h Eᵀ


def next_token_loss(model, ids, starts):
    windows = ids[starts[:, None] + np.arange(model.context + 1)]
    inputs, targets = windows[:, :-1], windows[:, 1:]  # the same text, moved by one
    logits = model(inputs)  # (batch, length, vocabulary)
    return nn.cross_entropy(logits.reshape(targets.size, -1), targets.ravel())


nn.manual_seed(0)
tiny = GPT(vocabulary=5, context=3, width=4, heads=2, layers=1).double()
nn.gradcheck(
    lambda E: next_token_loss(tiny, np.array([1, 4, 1, 0]), starts=np.array([0])),
    tiny.tokens.weight,
)

# %% [markdown]
# ## AdamW
#
# Our model has about as many weights as the text has characters. So it could memorise the training text, which
# is overfitting (lesson 5). *Weight decay* reduces overfitting: at every step, it makes each weight a little smaller.
# A weight stays large only if its gradient keeps making it larger again.
#
# *AdamW* (Loshchilov and Hutter, *Decoupled Weight Decay Regularization*) is Adam from lesson 6, with this decay:
#
# $$
# w \leftarrow (1 - \eta \lambda) \, w - \eta \, \frac{\hat m}{\sqrt{\hat v} + \varepsilon}.
# $$
#
# Here $\eta$ is the learning rate, $\lambda$ (lambda) is the strength of the decay, and the last term is Adam's step.
#
# An older method adds $\lambda w$ to the gradient. But Adam divides each gradient by its own typical size, so $\lambda$
# can cancel in that division. To see that, we give both methods two weights, 10 and 1, whose loss has the gradient 0.


# %%
def after_one_step(decay, in_the_gradient):
    w = nn.Parameter([10.0, 1.0])  # a Tensor with requires_grad=True
    w.grad = decay * w.data if in_the_gradient else np.zeros(2)
    nn.AdamW([w], lr=0.1, weight_decay=0 if in_the_gradient else decay).step()
    return w.data


for decay in (0.001, 0.5):
    older, adamw = after_one_step(decay, True), after_one_step(decay, False)
    print(f"λ = {decay:<5}  in the gradient: {older}   AdamW: {adamw}")

# %% [markdown]
# With the decay in the gradient, both weights move by 0.1, for any $\lambda$. With AdamW, each weight loses the
# same fraction $\eta \lambda$ of its size, as we wanted.
#
# ## Training
#
# This is the training loop of lesson 5, with the gradient clipping of lesson 6. It also has a warm-up (exercise 3 of
# lesson 6): the learning rate rises during the first steps. Each batch is 16 windows from random places in the text.
# **The cell takes up to two minutes.**


# %%
def held_out_bits(model):
    starts = np.arange(0, len(held_out) - model.context, model.context)
    with nn.no_grad():
        return next_token_loss(model, held_out, starts).item() / np.log(2)


def train(steps):
    nn.manual_seed(0)
    rng = np.random.default_rng(0)
    model = GPT(len(characters), context=48, width=64, heads=4, layers=3)
    adamw = nn.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.1)
    batch_bits, checks = [], {}
    for step in range(1, steps + 1):
        adamw.lr = 0.006 * min(step / 50, 1 - (step - 1) / steps)  # up, then down to 0
        starts = rng.integers(0, len(seen) - model.context, 16)
        loss = next_token_loss(model, seen, starts)
        adamw.zero_grad()
        loss.backward()
        nn.clip_grad_norm_(model.parameters(), 1.0)
        adamw.step()
        batch_bits.append(loss.item() / np.log(2))
        if step % (steps // 4) == 0:
            checks[step] = held_out_bits(model)
            print(f"step {step}: {checks[step]:.2f} bits on the held-out text")
    return model, batch_bits, checks


model, batch_bits, checks = train(steps=1600)
gain = bigram_bits - held_out_bits(model)
print(f"{sum(w.size for w in model.parameters()):,} weights")
print(f"It beats the bigram by {gain:.2f} bits per character.")

# %% tags=["figure"]
plt.plot(batch_bits, linewidth=0.5, alpha=0.6, label="GPT, on each training batch")
plt.plot(list(checks), list(checks.values()), "o-", label="GPT, on the held-out text")
plt.axhline(bigram_bits, color=draw.GREY, ls="--", label="bigram, on the held-out text")
plt.gca().set(xlabel="step", ylabel="bits per character", ylim=(1, 5.5))
plt.legend()
draw.show(
    "The training loss falls below the bigram's line early, and keeps falling. The"
    " held-out loss also falls far below that line, but stays above the training loss."
)

# %% [markdown]
# The model is better on the training text than on the held-out text. Is that overfitting? A gap alone does not show it.
# Almost every model is a little better on its own training set. Also, our held-out text is the end of the course, so it
# has other subjects and some new words.
#
# Overfitting means that more training makes the model **worse** on new text, as in lesson 5. So look at the direction
# of the held-out curve. It is still falling, and stopping earlier would have given a worse model. With many more steps
# on this small text, it would begin to rise. The best solution for that is more text. GPT-2 was trained on about 40
# gigabytes.
#
# ## Writing: temperature and top-k
#
# To write, we take the logits $z$ of the last position, and choose a token. This choice is called *decoding*. (Our
# function `decode` does something else: it turns ids into characters.) There are several ways to choose.
#
# - *Greedy decoding* always takes the most probable token.
# - *Sampling* draws a token at random, with the probabilities $p = \mathrm{softmax}(z / \tau)$. The number $\tau$ (tau)
#   is the *temperature*. With $\tau = 1$ these are the model's own probabilities. A smaller $\tau$ makes the likely
#   tokens even more likely. As $\tau$ goes to 0, sampling becomes greedy.
# - *Top-k* sampling first removes all tokens except the $k$ most probable. There are many unlikely tokens, so without
#   this we often draw one of them. And one bad token can make all the text after it worse.

# %%
lessons.show(gpt.sample)


# %%
def next_logits(ids):
    with nn.no_grad():  # the model can read only the last `context` tokens
        return model(np.array([ids[-model.context :]])).data[0, -1]


def write(temperature, top_k, length=160):
    ids, rng = list(held_out[:20]), np.random.default_rng(0)
    for _ in range(length):
        ids.append(gpt.sample(next_logits(ids), temperature, top_k, rng))
    return decode(ids[20:]).replace("\n", " ")


print(textwrap.fill(write(temperature=0.7, top_k=10, length=400), 80))

# %% [markdown]
# Most of the words are real, and short groups of them are often correct English. But the sentences mean nothing.
# Sentences with a meaning need a larger model and much more text, but no new idea. The next figure shows what the
# temperature does to one choice.

# %% tags=["figure"]
figure, axes = plt.subplots(1, 3, figsize=(8, 2.6), sharey=True)
logits_shown = next_logits(list(held_out[:20]))
likeliest = np.argsort(-logits_shown)[:8]
letters = [characters[i].replace(" ", "␣").replace("\n", "↵") for i in likeliest]
for ax, tau in zip(axes, [0.5, 1, 2]):
    ax.bar(
        range(len(letters)), nn.softmax(nn.Tensor(logits_shown / tau)).data[likeliest]
    )
    ax.set_xticks(range(len(letters)), letters, parse_math=False)
    ax.set(title=f"temperature {tau}", xlabel="next character")
axes[0].set_ylabel("probability")
figure.suptitle(f"after {decode(held_out[:20])!r}", parse_math=False)
draw.show(
    "The probabilities of the eight most probable next characters, for three"
    " temperatures. The higher the temperature, the more equal the bars are."
)

# %% [markdown]
# The whole program is in one short file, `lessons/examples/gpt.py`. Its block is cut into two methods, which lesson 17
# needs. With our trained weights, it computes the same logits. (`state_dict` returns a model's weights by name, and
# `load_state_dict` copies them into another model.)

# %%
same_model = gpt.GPT(len(characters), context=48, width=64, heads=4, layers=3)
same_model.load_state_dict(model.state_dict())
assert np.allclose(same_model(seen[None, :48]).data, model(seen[None, :48]).data)
print("The example's GPT gives the same logits.")

# %% [markdown]
# ## What it shares with FABIR
#
# FABIR, the program that you used in lesson 0, is made of Transformer blocks too. Lessons 12 to 14 explain it. Both
# models use embeddings, multi-head self-attention, feed-forward networks, residual connections and layer norm. Their
# tasks explain the differences.
#
# | | GPT | FABIR |
# |---|---|---|
# | Task | write the next token | find an answer in a text |
# | Reads | one text | two texts, with attention between them |
# | Mask | causal | only padding, because both texts are complete |
# | Positions | a learned table | fixed sines and cosines |
# | Layer norm | before each branch | after each residual sum |
# | Training data | any text | questions that people have answered |
#
# The last row explains why GPTs could become so large: plain text is much easier to get than answers. A GPT that has
# learned from plain text can then learn a task from only a few answers. That is the subject of the next lesson, which
# is lesson 20.
#
# ## Exercises
#
# ### Exercise 1 (derive): the gradient of tied weights
#
# Take a model with no blocks, no positions and no layer norm. For one input token $c$, it computes $h = E[c]$ and then
# $z_j = h \cdot E[j]$ for every token $j$. You are given $dz$. Find $dE[j]$, for $j = c$ and for $j \ne c$.
#
# In lesson 7, only the rows of the tokens in the batch got a gradient. Is that still true?
#
# <details><summary>Hint</summary>
#
# First treat $h$ and $E$ as two separate inputs of the product, and find $dh$ and the first part of $dE$. Then send
# $dh$ back through $h = E[c]$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** Row $E[j]$ appears in the product only in $z_j$, and $h$ appears in every $z_j$. So the product gives
# $dz_j \, h$ to row $j$, and $dh = \sum_l dz_l \, E[l]$. The indexing $h = E[c]$ then adds $dh$ to row $c$:
#
# $$
# \begin{aligned}
# dE[j] &= dz_j \, h & &\text{for } j \ne c \\
# dE[c] &= dz_c \, h + \sum_l dz_l \, E[l]
# \end{aligned}
# $$
#
# With cross-entropy, $dz_j$ is the probability of token $j$, minus 1 if it is the target. That is never exactly 0. So
# every row gets a gradient, even the row of a token that is not in the batch.

# %% [markdown]
# ### Exercise 2 (write): another smooth activation function
#
# Many newer models use *SiLU* (sigmoid linear unit) in place of GELU. It is $y = x \, \sigma(x)$, where
# $\sigma(x) = 1 / (1 + e^{-x})$ is the sigmoid. Write its backward function. `x` and `dy` are NumPy arrays of one
# shape. Return `dx`. It must also be right for $x = 0$ and for $x = \pm 1000$. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Use the product rule, as we did for GELU. The derivative of $\sigma$ is $\sigma (1 - \sigma)$. To avoid an overflow,
# you can use $\sigma(x) = (1 + \tanh(x / 2)) / 2$.
#
# </details>


# %%
def silu_backward(x, dy):
    # BEGIN SOLUTION
    sigmoid = (1 + np.tanh(x / 2)) / 2
    return dy * (sigmoid + x * sigmoid * (1 - sigmoid))
    # END SOLUTION


lessons.check("silu_backward", silu_backward)

# %% [markdown]
# ### Exercise 3 (write): top-p sampling
#
# Top-k keeps $k$ tokens, whether the model is sure or not. *Top-p* keeps the smallest set of the most probable tokens
# whose probabilities add up to `p` or more. So it keeps few tokens when the model is sure, and many when it is not.
#
# `probabilities` is a vector that adds up to 1, with no two elements equal, and $0 \lt p \le 1$. Return a new vector,
# in the same order. The removed tokens get 0, and the others are scaled so that they add up to 1. For example,
# `[0.1, 0.6, 0.3]` with `p = 0.8` gives `[0, 2/3, 1/3]`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# `np.argsort(-probabilities)` lists the tokens with the most probable first, and `np.cumsum` gives cumulative sums.
# Keep a token if the sum of the tokens *before* it is less than `p`.
#
# </details>


# %%
def top_p(probabilities, p):
    # BEGIN SOLUTION
    order = np.argsort(-probabilities)
    sum_before = np.cumsum(probabilities[order]) - probabilities[order]
    kept = probabilities.copy()
    kept[order[sum_before >= p]] = 0
    return kept / kept.sum()
    # END SOLUTION


lessons.check("top_p", top_p)

# %% [markdown]
# ### Exercise 4 (try and explain): low and high temperatures
#
# Predict what the model writes at the temperatures 0, 1 and 3, with all characters allowed. Then call
# `write(temperature, top_k=len(characters))` for each, and explain what you see. Greedy decoding takes the best token
# at every step. Why does it not give the best text?
#
# <details><summary>Hint</summary>
#
# The model sees only its last 48 characters. What must happen at temperature 0 if the same 48 characters occur twice?
#
# </details>

# %%
# BEGIN SOLUTION
for temperature in (0, 1, 3):
    print(temperature, write(temperature, top_k=len(characters), length=80))
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** At temperature 0 the text soon repeats a few common words. Nothing is random, so when the same context
# occurs again, the same text follows it again, without end. The most probable token at each step also gives only the
# most ordinary words, while real text has many less likely ones.
#
# At temperature 1 the text has as much variety as the model expects, with some wrong spellings. At temperature 3 the
# probabilities are almost equal, so the model often draws a very unlikely character. It has never seen such a context,
# so its next prediction is bad too. Values a little below 1 usually look best.

# %% [markdown]
# ## Your own engine
#
# If you have written the pieces of lessons 2 to 9 in `my_engine.py`, your engine can train a GPT. To try it, run
# `!python milestones.py gpt` in a new cell. The next cell shows which pieces pass.

# %%
lessons.check_engine()
