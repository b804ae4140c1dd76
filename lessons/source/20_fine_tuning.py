# %% [markdown]
# # 20. Fine-tuning
#
# **You need:** lesson 16, and the matrix product's backward function (lesson 3). **Time:** about two hours.
#
# Training a large language model takes months on thousands of computers. So most people never do it. They start from
# a *pre-trained* model, which has already learned from general text, and they continue its training on a few examples
# of their own task. This is called *fine-tuning*.
#
# **How can we teach a trained model a new task, at a small cost, and keep what it already knows?**
#
# We fine-tune the GPT of lesson 16 in four ways. For each way we measure what the model learns, what it forgets, and
# how many weights we had to train.

# %%
import copy
import textwrap

import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from data.errors import InputError
from lessons import draw
from lessons.diagrams import fine_tuning as diagrams
from lessons.examples import gpt
from lessons.gpt import checkpoint
from lessons.gpt.text import encode_and_split

np.set_printoptions(precision=3, suppress=True)

# %% [markdown]
# ## A pre-trained model
#
# First we repeat the training of lesson 16, on the text of this course, with fewer steps. This is the *pre-training*.
# **The cell takes up to a minute.** Each experiment below starts from a copy of this model.

# %%
characters, seen, held_out = encode_and_split(None)
nn.manual_seed(0)
pretrained = gpt.GPT(len(characters), context=48, width=64, heads=4, layers=3)
gpt.train(pretrained, seen, steps=600, rng=np.random.default_rng(0))

# %% [markdown]
# ## A new task
#
# An example of the new task has two parts. The *prompt* is the text that the user gives. The *reply* is the text that
# the model must write after it. Our prompt holds a number, and the reply says its digits in words. A chat program is
# fine-tuned on examples of the same form: a request, and a good answer.

# %%
DIGITS = "zero one two three four five six seven eight nine"


def prompt_and_reply(number):
    digits = f"{number:03}"
    words = [DIGITS.split()[int(digit)] for digit in digits]
    return f"Say {digits}:", f" {' '.join(words)}."


def encode(text):
    return [characters.index(character) for character in text]


def answer(model, prompt):
    """Greedy decoding, until the model writes a full stop."""
    ids = encode(prompt)
    while characters[ids[-1]] != "." and len(ids) < 32:
        with nn.no_grad():
            ids.append(model(np.array([ids])).numpy()[0, -1].argmax())
    return "".join(characters[i] for i in ids)


numbers = np.random.default_rng(0).permutation(1000)
pairs = [[encode(text) for text in prompt_and_reply(n)] for n in numbers]
training, validation = pairs[:500], pairs[-100:]  # no number is in both
new_prompt, new_reply = prompt_and_reply(numbers[-1])
print("we want:", repr(new_prompt + new_reply))
print("we get: ", repr(answer(pretrained, new_prompt)))

# %% [markdown]
# The pre-trained model writes something that looks like the course's text. It has never seen this task.
#
# ## The loss on the reply only
#
# We join the prompt and the reply into one text, and predict each next token, as in lesson 16. But the model will never
# have to write a prompt. It also cannot predict a prompt's digits, because they are random. So we count only the
# positions whose *target* is a token of the reply.

# %% tags=["figure"]
diagrams.reply_only("Say 6:", " six.")
draw.show(
    "The characters of 'Say 6: six' go into the model. The first five positions have"
    " no target. The colon, which is the last input of the prompt, has the first"
    " character of the reply as its target."
)

# %% [markdown]
# Look at the colon. It is an input from the prompt, but its target is in the reply, so it counts.
#
# Let the mask $m_t$ be 1 if position $t$ counts, and otherwise 0. Let $\ell_t$ be the cross-entropy at that position.
# The loss is the mean over the $M$ positions that count:
#
# $$
# L = \frac{1}{M} \sum_t m_t \, \ell_t, \qquad M = \sum_t m_t.
# $$
#
# The logits $z_t$ of position $t$ appear only in $\ell_t$. From lesson 4, the gradient of $\ell_t$ is the vector of
# probabilities $p_t$, minus the one-hot vector $y_t$ of the target. The factor $m_t / M$ is a constant. So
#
# $$
# dz_t = \frac{m_t}{M} \, (p_t - y_t).
# $$


# %%
def masked_cross_entropy(z, targets, m):
    p = nn.softmax(z.detach()).numpy()  # (positions, vocabulary)
    y = np.eye(z.shape[1])[targets]
    M = m.sum()
    loss = -(m * np.log((p * y).sum(axis=1))).sum() / M
    return nn.record(loss, (z,), lambda dL: (dL * m[:, None] / M * (p - y),))


some_logits = np.random.default_rng(0).standard_normal((4, 3))
some_targets, some_mask = np.array([2, 0, 1, 1]), np.array([0, 0, 1, 1])
nn.gradcheck(
    lambda z: masked_cross_entropy(z, some_targets, some_mask),
    nn.Tensor(some_logits, requires_grad=True),
)

# %% [markdown]
# The engine's `cross_entropy` does the same without a separate mask. It ignores each position whose target is −100.

# %%
IGNORE = -100
marked_targets = np.where(some_mask, some_targets, IGNORE)
ours = masked_cross_entropy(nn.Tensor(some_logits), some_targets, some_mask).item()
assert np.isclose(ours, nn.cross_entropy(nn.Tensor(some_logits), marked_targets).item())
print("The targets", marked_targets, "give the same loss.")

# %% [markdown]
# The examples have different lengths, so we pad them at the end (lesson 7). The padding gets the target −100 too. The
# attention needs no padding mask: because of the causal mask, no real token can attend to the padding after it.


# %%
def make_batch(examples):
    length = max(len(prompt + reply) for prompt, reply in examples)
    ids = np.zeros((len(examples), length), int)
    wanted = np.full((len(examples), length), IGNORE)
    for row, (prompt, reply) in enumerate(examples):
        ids[row, : len(prompt + reply)] = prompt + reply
        wanted[row, len(prompt) : len(prompt + reply)] = reply
    return ids[:, :-1], wanted[:, 1:]  # each target is one place after its input


def reply_loss(model, examples):
    inputs, targets = make_batch(examples)
    return nn.cross_entropy(model(inputs).reshape(targets.size, -1), targets.ravel())


print(*make_batch([([7, 8, 9], [1, 2]), ([5, 6], [3])]), sep="\n")

# %% [markdown]
# The prompt's positions have no loss. **Predict:** do their rows of the position embedding get a gradient?

# %% tags=["predict"]
probe = copy.deepcopy(pretrained)
probe.zero_grad()
reply_loss(probe, training[:16]).backward()
print("size of the gradient:", np.linalg.norm(probe.positions.weight.grad[:7], axis=1))

# %% [markdown]
# <details><summary>The answer</summary>
#
# They do. The reply's positions attend to the prompt, so the gradient goes back to it through the attention. The model
# does not learn to *write* the prompt, but it does learn to *read* it.
#
# </details>
#
# ## Train all the weights
#
# The loop is that of lesson 16, with the new loss. It trains only the weights that have `requires_grad=True`, which at
# first is all of them. We explain the option `replay` soon.
#
# We measure two things as it runs. The *new task's* score is the fraction of validation replies in which every token is
# right. The *old task's* score is the loss on held-out text of the course, in bits per character.


# %%
def trainable(model):
    return [w for w in model.parameters() if w.requires_grad]


def right_replies(model, examples):
    inputs, targets = make_batch(examples)
    with nn.no_grad():
        is_right = model(inputs).numpy().argmax(axis=2) == targets
    return (is_right | (targets == IGNORE)).all(axis=1).mean()


def scores(model):
    return right_replies(model, validation), gpt.held_out_bits(model, held_out[:2000])


def fine_tune(model, examples, lr, steps=400, batch=16, replay=0, measure=scores):
    rng, history = np.random.default_rng(0), {0: measure(model)}
    adam = nn.Adam(trainable(model), betas=(0.9, 0.99))
    for step in range(1, steps + 1):
        adam.lr = lr * min(step / 10, 1 - (step - 1) / steps)  # up, then down to 0
        chosen = rng.integers(len(examples), size=batch)
        loss = reply_loss(model, [examples[i] for i in chosen])
        if replay:
            starts = rng.integers(len(seen) - model.context, size=replay)
            loss = loss + gpt.next_token_loss(model, seen, starts)
        adam.zero_grad()
        loss.backward()
        nn.clip_grad_norm_(trainable(model), 1.0)
        adam.step()
        if step % 40 == 0 or step == steps:
            history[step] = measure(model)
    return history


def report(name, model):
    count, (right, bits) = sum(w.size for w in trainable(model)), scores(model)
    print(
        f"{name:12} {count:7,} trainable weights  {right:4.0%} right  {bits:.1f} bits"
    )


full = copy.deepcopy(pretrained)
full_history = fine_tune(full, training, lr=0.003)
report("before", pretrained)
report("all weights", full)
print(repr(answer(full, new_prompt)))

# %% [markdown]
# The model has learned the task, also for numbers that it has never seen. But its loss on the old task has become much
# larger. Let us ask it to continue an ordinary sentence.

# %%
print("before:", repr(answer(pretrained, "The gradient of")))
print("after: ", repr(answer(full, "The gradient of")))
print(f"Equal probabilities would give {np.log2(len(characters)):.1f} bits.")

# %% [markdown]
# ## Catastrophic forgetting
#
# On ordinary text, the model is now worse than one that knows nothing, because it gives high probabilities to wrong
# characters. Losing an old skill while learning a new one is called *catastrophic forgetting*. The cause is simple. The
# same weights serve both tasks, and the new loss has no term for the old task. Gradient descent keeps only what the
# loss asks for.
#
# So one remedy is to put the old task into the loss. *Replay* adds a few examples of the old task to each batch. We add
# two windows of the course's text.

# %%
replayed = copy.deepcopy(pretrained)
replay_history = fine_tune(replayed, training, lr=0.003, replay=2)
report("with replay", replayed)


# %% tags=["figure"]
def plot_histories(histories):
    figure, (new, old) = plt.subplots(1, 2, figsize=(8, 3.2))
    for (name, history), marker in zip(histories.items(), "os^D"):
        right, bits = np.array(list(history.values())).T
        new.plot(list(history), 100 * right, marker=marker, markersize=4, label=name)
        old.plot(list(history), bits, marker=marker, markersize=4)
    new.set(title="the new task", xlabel="step", ylabel="right replies (%)")
    old.set(title="the old task (lower is better)", xlabel="step", ylim=(0, None))
    old.set_ylabel("bits per character")
    figure.legend(loc="outside lower center", ncols=4)


plot_histories({"all weights": full_history, "with replay": replay_history})
draw.show(
    "Both models learn the new task. Without replay, the loss on the old task rises"
    " far above its start in the first 40 steps. With replay, it stays near its start."
)

# %% [markdown]
# Without replay, much of the damage is done in the first steps, before the model can do the new task. With replay, the
# model can do both tasks. But replay needs the old training data, which is often not published. And we still train
# every weight.
#
# That is expensive. For each trained weight we store four numbers: the weight, its gradient, and Adam's two moments. In
# float32 that is 16 bytes. A model with 7 billion weights then needs 112 gigabytes, and each new task gives another
# file of 28 gigabytes.
#
# ## Freezing
#
# A *frozen* weight is one that training does not change. It needs no gradient and no moments. To freeze a weight, set
# its `requires_grad` to `False`. The method `requires_grad_` sets it for all the weights of a module.
#
# A common plan is to freeze the first layers, and to train only the last ones. We train the last of our three blocks.

# %%
last_only = copy.deepcopy(pretrained)
last_only.zero_grad()
last_only.requires_grad_(False)
last_only.blocks[-1].requires_grad_(True)
last_history = fine_tune(last_only, training, lr=0.01)
report("last block", last_only)

frozen_weight = last_only.blocks[0].qkv.weight
assert np.array_equal(frozen_weight.data, pretrained.blocks[0].qkv.weight.data)
print("The first block has not changed. Its gradient is", frozen_weight.grad)

# %% [markdown]
# Each step is now faster, because the backward pass stops at the last block. Nothing before it needs a gradient.
#
# But the result is bad. This plan works when the frozen layers already compute what the new task needs, as they often
# do in a large model. Our frozen layers are small, and they have never seen a task like this one. We want a way to
# change *every* block, and still to train few weights.
#
# ## LoRA: a change of low rank
#
# Fine-tuning turns each matrix $W$ into $W + \Delta W$. The change $\Delta W$ (read "delta W") has as many elements as
# $W$. *LoRA* (Hu et al., *LoRA: Low-Rank Adaptation of Large Language Models*) freezes $W$, and writes the change as a
# product of two thin matrices:
#
# $$
# \Delta W = s \, B A.
# $$
#
# For a layer with $n$ inputs and $k$ outputs, $A$ has the shape $(r, n)$ and $B$ has the shape $(k, r)$. The small
# number $r$ is the *rank*: the product $B A$ is a sum of only $r$ outer products. The rank is *low* when it is much
# smaller than $n$ and $k$. The *scale* $s$ is a constant that we choose. The pair of $A$ and $B$ is called an
# *adapter*.

# %% tags=["figure"]
diagrams.lora()
draw.show(
    "The input X takes two paths. One goes through the large frozen matrix W. The other"
    " goes through the thin matrix A, to a narrow H, and through the thin matrix B."
    " The two results are added."
)

# %% [markdown]
# We train $r (n + k)$ weights in place of $n k$. For $n = k = 4096$ and $r = 8$, that is 256 times fewer.
#
# We never build $B A$ during training. The input goes through $A$ and then through $B$, which needs far fewer
# multiplications. With one example in each row of $X$:
#
# $$
# \begin{aligned}
# H &= X A^\top \\
# Y &= X W^\top + s \, H B^\top
# \end{aligned}
# $$
#
# ### The gradient
#
# Each product is a linear layer. For a layer $Y = X W^\top$, lesson 5 found $dW = dY^\top X$ and $dX = dY \, W$. We use
# these two rules from the end to the start. First, for the term $s \, H B^\top$:
#
# $$
# \begin{aligned}
# dB &= s \, dY^\top H \\
# dH &= s \, dY B
# \end{aligned}
# $$
#
# Then for $H = X A^\top$. The input $X$ is used twice, so its two gradients add (lesson 2):
#
# $$
# \begin{aligned}
# dA &= dH^\top X \\
# dX &= dY \, W + dH \, A
# \end{aligned}
# $$
#
# We do not compute $dW$. But $W$ is still in the formula for $dX$: the gradient must go *through* a frozen layer, to
# reach the adapters of the layers before it.


# %%
def lora_backward(X, W, A, B, s, dY):
    H = X @ A.T  # (batch, r)
    dB = s * dY.T @ H
    dH = s * dY @ B
    dA = dH.T @ X
    dX = dY @ W + dH @ A
    return dX, dA, dB


def check_lora(backward):
    rng = np.random.default_rng(0)
    W, s = rng.standard_normal((4, 5)), 0.5

    def op(*tensors):
        X, A, B = (tensor.data for tensor in tensors)
        Y = X @ W.T + s * (X @ A.T) @ B.T
        return nn.record(Y, tensors, lambda dY: backward(X, W, A, B, s, dY))

    X, A, B = (nn.Parameter(rng.standard_normal(n)) for n in [(3, 5), (2, 5), (4, 2)])
    try:
        print(nn.gradcheck(op, X, A, B))
    except AssertionError as error:
        print(error)


check_lora(lora_backward)

# %% [markdown]
# A common mistake is to think that a frozen matrix has no part in the backward pass. The check finds it, in input 0,
# which is $X$.


# %%
def skips_the_frozen_path(X, W, A, B, s, dY):
    return lora_backward(X, np.zeros_like(W), A, B, s, dY)


check_lora(skips_the_frozen_path)

# %% [markdown]
# ### The layer
#
# With the engine, we write only the forward pass. $B$ starts at 0, so that $\Delta W = 0$, and fine-tuning starts from
# exactly the pre-trained model. $A$ starts random. Exercise 1 shows why it must not be 0 too. We put an adapter on each
# of the four linear layers of lesson 16's block. (`getattr` and `setattr` read and set an attribute whose name is in a
# string.)


# %%
class LoRA(nn.Module):
    def __init__(self, base, rank, scale=1.0):
        outputs, inputs = base.weight.shape
        self.base, self.scale = base, scale  # base is the pre-trained nn.Linear
        self.A = nn.Linear(inputs, rank).weight  # random, as in any new layer
        self.B = nn.Parameter(np.zeros((outputs, rank), np.float32))

    def forward(self, x):
        return self.base(x) + self.scale * nn.linear(nn.linear(x, self.A), self.B)


LAYERS = ["qkv", "mix", "up", "down"]  # the linear layers of a block


def with_adapters(model, rank, layers=LAYERS):
    model = copy.deepcopy(model)
    model.zero_grad()
    model.requires_grad_(False)  # first freeze, and then add the new weights
    nn.manual_seed(0)
    for block in model.blocks:
        for name in layers:
            setattr(block, name, LoRA(getattr(block, name), rank))
    return model


def same_logits(first, second):
    inputs, _ = make_batch(validation)
    with nn.no_grad():
        return np.allclose(first(inputs).numpy(), second(inputs).numpy(), atol=1e-3)


adapted = with_adapters(pretrained, rank=8)
print("At the start, it is the old model:", same_logits(adapted, pretrained))
lora_history = fine_tune(adapted, training, lr=0.015)
report("LoRA", adapted)

# %% tags=["figure"]
plot_histories(
    {
        "all weights": full_history,
        "with replay": replay_history,
        "last block": last_history,
        "LoRA": lora_history,
    }
)
draw.show(
    "LoRA learns the new task, but later than training all the weights does. Training"
    " only the last block does not learn it well. Only replay keeps the old task."
)

# %% [markdown]
# LoRA learns the task, although it trains only half as many weights as our last experiment. It needs more steps than
# training all the weights, and a larger learning rate.
#
# The right plot shows that **LoRA does not prevent forgetting**. It forgets a little less than training all the
# weights, but the old skill is still lost. The adapters change what the model computes, and nothing in the loss
# protects the old task. But the pre-trained weights are still there. With $s = 0$, we have the old model again.


# %%
def with_scale(model, scale):
    model = copy.deepcopy(model)
    for module in model.modules():
        if isinstance(module, LoRA):
            module.scale = scale
    return model


print("The old model again:", same_logits(with_scale(adapted, 0), pretrained))

# %% [markdown]
# So one large model can serve many tasks. We store it once, and we store one small set of adapters for each task.
#
# ### Merging
#
# An adapter adds two products to each layer. When training has finished, we can remove that cost. Both terms of $Y$
# start with $X$, and $A^\top B^\top = (B A)^\top$. So
#
# $$
# Y = X W^\top + s \, X A^\top B^\top = X \, (W + s \, B A)^\top.
# $$
#
# This is an ordinary linear layer with the matrix $W + s \, B A$. Computing that matrix once is called *merging* the
# adapter. The result is a plain GPT, which any program for the old model can load.


# %%
def merged(model):
    model = copy.deepcopy(model)
    for block in model.blocks:
        for name in LAYERS:
            layer = getattr(block, name)
            layer.base.weight.data += layer.scale * layer.B.data @ layer.A.data
            setattr(block, name, layer.base)
    return model


plain = gpt.GPT(len(characters), context=48, width=64, heads=4, layers=3)
plain.load_state_dict(merged(adapted).state_dict())
assert same_logits(plain, adapted)
print("A plain GPT with the merged weights:", repr(answer(plain, new_prompt)))

# %% [markdown]
# ## Optional: a real GPT-2
#
# **This part needs the internet, the first time.** It downloads 355 MB, and uses about 1.5 GB of memory. Without the
# internet, these cells print one line and do nothing.
#
# Our small model knew little that could help with the task. `distilgpt2` has learned from web pages, and it already
# knows that "7" and "seven" are related. It is the same class `GPT` with larger sizes, so all our functions work for
# it. Its tokens are pieces of words, which its `tokeniser` turns into ids. Lesson 17 explains both. We put a space
# before each digit, so that each digit is one token.

# %% tags=["network"]
try:
    gpt2, tokeniser = checkpoint.load("distilbert/distilgpt2")
except InputError as error:
    gpt2 = None
    print(textwrap.fill(f"This part is skipped. {error}.", 80))
else:
    print(f"{sum(w.size for w in gpt2.parameters()):,} weights")


# %% tags=["network"]
def gpt2_pair(number):
    prompt, reply = f"Say {' '.join(f'{number:03}')}:", prompt_and_reply(number)[1]
    return tokeniser.encode(prompt), tokeniser.encode(reply)


if gpt2:
    gpt2_pairs = [gpt2_pair(n) for n in numbers]
    gpt2_adapted = with_adapters(gpt2, rank=4, layers=["qkv"])
    gpt2_history = fine_tune(
        gpt2_adapted,
        gpt2_pairs[:500],
        lr=0.008,
        steps=40,
        batch=4,
        measure=lambda model: right_replies(model, gpt2_pairs[-50:]),
    )
    print(f"{sum(w.size for w in trainable(gpt2_adapted)):,} trained weights")
    print(f"right replies: {gpt2_history[0]:.0%} before, {gpt2_history[40]:.0%} after")

# %% [markdown]
# We trained about one weight in a thousand, for 40 steps of 4 examples. Our small GPT needed more steps, with larger
# batches. This one experiment does not say why, because the two models also differ in their size and in their tokens.
# But it is the usual experience: a model that has learned more in pre-training needs fewer examples.
#
# ## Summary
#
# | Method | Trains | Keeps the old task? |
# |---|---|---|
# | All the weights | everything | no |
# | With replay | everything | yes, but it needs the old data |
# | The last layers only | a part, which may not be enough | no |
# | LoRA | a small adapter for each layer | only when the adapters are removed |
#
# Count the loss on the reply only. Always measure the old task as well as the new one.
#
# ## Exercises
#
# ### Exercise 1 (derive): how an adapter starts
#
# Let $G = dY^\top X$. This is the gradient that $W$ would get if it were not frozen.
#
# 1. Write $dA$ and $dB$ with only $G$, $A$, $B$ and $s$.
# 2. What happens in training if $A$ and $B$ both start at 0?
# 3. Now $B = 0$ and $A$ is random. Find $\Delta W$ after one step of gradient descent with the learning rate $\eta$.
#    Compare it with the step $-\eta \, G$ of a matrix that is not frozen.
#
# <details><summary>Hint</summary>
#
# Put $H = X A^\top$ into the formula for $dB$, and $dH = s \, dY B$ into the formula for $dA$. Remember that
# $(dY B)^\top = B^\top dY^\top$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.**
#
# $$
# \begin{aligned}
# dB &= s \, dY^\top X A^\top = s \, G A^\top \\
# dA &= s \, B^\top dY^\top X = s \, B^\top G
# \end{aligned}
# $$
#
# Each matrix's gradient has the other matrix as a factor. If both are 0, both gradients are 0, and they stay 0 for
# ever.
#
# With $B = 0$, we have $dA = 0$, so the first step does not change $A$. It makes $B = -\eta \, s \, G A^\top$. Then
#
# $$
# \Delta W = s \, B A = -\eta \, s^2 \, G \, A^\top A.
# $$
#
# This is the usual step, multiplied by $s^2 A^\top A$. Each of its rows is a weighted sum of the $r$ rows of $A$. So at
# first the layer can react only to $r$ random directions of its input. From the second step on, $A$ learns too.

# %% [markdown]
# ### Exercise 2 (write): the targets of a conversation
#
# A conversation has several turns. `turns` is a list of lists of ids. Turn 0 is the user's, turn 1 is the model's, turn
# 2 is the user's again, and so on. There are at least two turns, and none is empty. The last one can be the user's.
#
# Join the turns into one text, and return two lists of equal length: `inputs` and `targets`. The inputs are all the
# tokens except the last. Each target is the next token if the model wrote that token, and otherwise −100. For example,
# `[[7, 8], [1, 2], [9], [3]]` gives `[7, 8, 1, 2, 9]` and `[-100, 1, 2, -100, 3]`.
#
# <details><summary>Hint</summary>
#
# Make one list with all the tokens, and a second list in which the user's tokens are replaced by −100. Then remove one
# element from each list.
#
# </details>


# %%
def conversation_targets(turns):
    # BEGIN SOLUTION
    ids, wanted = [], []
    for number, turn in enumerate(turns):
        ids += turn
        wanted += turn if number % 2 == 1 else [-100] * len(turn)
    return ids[:-1], wanted[1:]
    # END SOLUTION


lessons.check("conversation_targets", conversation_targets)

# %% [markdown]
# ### Exercise 3 (write): an adapter for an embedding
#
# An embedding table $E$ can have an adapter too. The new table is $E + s \, B A$, and we need only its rows `ids`:
#
# ```python
# Y = E[ids] + s * B[ids] @ A
# ```
#
# `ids` is a vector of integers, in which an id can occur several times. `A` has the shape (r, width), `B` has the shape
# (vocabulary, r), and `dY` has the shape (len(ids), width). Return `dA` and `dB`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Let `H = B[ids]`. First find `dA` and `dH` for the product `s * H @ A`, which has no transpose. Then send
# `dH` back through the indexing, as in lesson 7. `np.add.at` adds once for each time that an id occurs.
#
# </details>


# %%
def embedding_adapter_backward(ids, A, B, s, dY):
    # BEGIN SOLUTION
    dA = s * B[ids].T @ dY
    dB = np.zeros_like(B)
    np.add.at(dB, ids, s * dY @ A.T)
    return dA, dB
    # END SOLUTION


lessons.check("embedding_adapter_backward", embedding_adapter_backward)

# %% [markdown]
# ### Exercise 4 (write): two adapters in one
#
# Two people have trained adapters for the same layer. Their ranks $r_1$ and $r_2$ can differ. We want one adapter, with
# the scale 1, that makes both changes:
#
# $$
# B A = s_1 B_1 A_1 + s_2 B_2 A_2.
# $$
#
# Return `A`, with the shape $(r_1 + r_2, n)$, and `B`, with the shape $(k, r_1 + r_2)$. There are several right
# answers, so the check looks at the rank of your adapter and at the product `B @ A`. The scales can be negative. Use
# NumPy only.
#
# <details><summary>Hint</summary>
#
# A product $B A$ is the sum, over $j$, of the outer products of column $j$ of $B$ and row $j$ of $A$. So put the
# columns side by side, and the rows one under another, with `np.concatenate`.
#
# </details>


# %%
def join_adapters(A1, B1, s1, A2, B2, s2):
    # BEGIN SOLUTION
    A = np.concatenate([A1, A2], axis=0)
    B = np.concatenate([s1 * B1, s2 * B2], axis=1)
    return A, B
    # END SOLUTION


lessons.check("join_adapters", join_adapters)

# %% [markdown]
# ### Exercise 5 (try and explain): a smaller scale
#
# The scale $s = 0$ gives the old model, and $s = 1$ gives the fine-tuned one. Is there a scale between them at which
# the model is good at both tasks? Predict the answer. Then call `scores(with_scale(adapted, s))` for several scales
# from 0 to 1, and explain what you see.
#
# <details><summary>Hint</summary>
#
# `scores` returns the fraction of right replies, and the bits per character on the old task. Which scales did the
# training see? A reply is right only if all its characters are right.
#
# </details>

# %%
# BEGIN SOLUTION
for scale in (0, 0.25, 0.5, 0.75, 0.9, 1):
    right, bits = scores(with_scale(adapted, scale))
    print(f"s = {scale:<4}  {right:4.0%} right  {bits:.1f} bits")
# END SOLUTION

# %% [markdown] tags=["solution"]
# **Solution.** For our model there is no such scale. The old task gets worse as soon as $s$ grows, and it is lost
# before most of the replies are right. Training saw only $s = 1$, and no loss ever asked for both tasks together. A
# network is not a linear function of its weights, so half of the change does not give half of the skill.
#
# In a large model, fine-tuning usually changes the weights much less, and a scale below 1 can be a useful compromise.
# The reliable way to get both skills is to train for both, with replay. Replay works with LoRA too.
