# %% [markdown]
# # 6. Adam
#
# **You need:** lesson 5. **Time:** about 90 minutes, without the optional section.
#
# Gradient descent, from lesson 5, uses one learning rate for all the weights. But in a real network, the gradient of
# one weight can be a thousand times larger than the gradient of another. The rate must be small enough for the large
# gradients. Then the weights with small gradients move very slowly.
#
# **Can each weight find a step of the right size by itself?**
#
# The most widely used answer is called *Adam*. It comes from a *paper* (a research article) by Kingma and Ba, "Adam: A
# Method for Stochastic Optimization". It has five equations, and we build them one at a time.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw, interactive

np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## The problem: a narrow valley
#
# We can see the problem with only two weights, $w_0$ and $w_1$. Imagine the loss as the height of a landscape. Our
# landscape is a long, narrow valley: its sides are steep, and its bottom is almost flat. The lowest point, the
# *minimum*, is at $(0, 0)$.
#
# $$
# L = \tfrac12 \, (w_0^2 + 100 \, w_1^2).
# $$
#
# In this lesson we write $g$ for the gradient, as the paper does. It is the same thing as `dw` in the earlier lessons.
#
# $$
# g = \Big( \frac{\partial L}{\partial w_0}, \frac{\partial L}{\partial w_1} \Big) = (w_0, \; 100 \, w_1).
# $$
#
# The numbers 1 and 100 are the *curvatures*: they say how fast each derivative changes when its weight moves. We check
# the gradient first. If something goes wrong later, we then know that the gradient is not the cause.

# %%
CURVATURE, START = np.array([1.0, 100.0]), np.array([-4.0, 1.0])


def valley(w):
    return (CURVATURE * w * w).sum() / 2


def valley_gradient(w):
    return CURVATURE * w


def valley_op(w):
    return nn.record(valley(w.data), (w,), lambda dL: (dL * valley_gradient(w.data),))


nn.gradcheck(valley_op, nn.Tensor(START, requires_grad=True))

# %% [markdown]
# An *optimiser* is a rule that uses the gradient to change the weights. It may need to remember something from one step
# to the next, so we write it as a class. The simplest optimiser is gradient descent: $w \leftarrow w - \eta \, g$. The
# arrow means "is replaced by", and $\eta$ (eta) is the learning rate, `lr` in code.


# %%
class GradientDescent:
    def __init__(self, lr):
        self.lr = lr

    def step(self, w, g):
        return w - self.lr * g


def walk(optimiser, steps, gradient=valley_gradient, start=START):
    """Take some steps. Return the weights at the start and after each step."""
    path = [start]
    for _ in range(steps):
        path.append(optimiser.step(path[-1], gradient(path[-1])))
    return np.array(path)


descent_path = walk(GradientDescent(lr=0.019), 50)


# %% tags=["figure"]
def plot_paths(paths):
    w0, w1 = np.meshgrid(np.linspace(-4.5, 1.5, 100), np.linspace(-1.2, 1.2, 100))
    height = w0**2 / 2 + 50 * w1**2
    plt.contour(w0, w1, height, [0.5, 2, 8, 32], colors="#CCCCCC", linewidths=1)
    for (label, path), colour in zip(paths.items(), [draw.RED, draw.BLUE]):
        plt.plot(*path.T, ".-", color=colour, linewidth=1, label=label)
    plt.plot(0, 0, "k+", markersize=12, label="minimum")
    plt.xlabel("$w_0$")
    plt.ylabel("$w_1$")
    plt.legend(loc="upper right")


plot_paths({"gradient descent, lr = 0.019": descent_path})
draw.show(
    "Fifty steps of gradient descent in a narrow valley. The path jumps from side to"
    " side, and ends far from the minimum."
)

# %% [markdown]
# Each grey line joins points that have the same loss, as on a map. The path starts at the top left. To understand it,
# put the gradient into $w \leftarrow w - \eta \, g$, with $\eta = 0.019$:
#
# $$
# \begin{aligned}
# w_0 &\leftarrow (1 - \eta) \, w_0 = 0.981 \, w_0, \\
# w_1 &\leftarrow (1 - 100 \, \eta) \, w_1 = -0.9 \, w_1.
# \end{aligned}
# $$
#
# The weight $w_0$ moves slowly. After fifty steps, more than a third of its distance is left. The weight $w_1$ changes
# its sign at every step, so the path jumps from one side of the valley to the other. We cannot use a larger rate: above
# 0.02, every jump would be longer than the one before.
#
# The picture suggests two improvements.
#
# 1. The jumps go in opposite directions. In a *mean* of the recent gradients, they would cancel.
# 2. The two gradients have very different sizes. If we *divide* each by its own typical size, they become similar.
#
# Adam does both. For both it needs a mean that is fast to update at every step.
#
# ## A running mean
#
# We do not want to store all the old gradients. So we keep only one number, $m$, for each weight. It starts at
# $m_0 = 0$. At each step $t = 1, 2, \dots$ we keep 90% of the old $m$, and add 10% of the new gradient. With
# $\beta = 0.9$ (beta), that is
#
# $$
# m_t = \beta \, m_{t-1} + (1 - \beta) \, g_t.
# $$
#
# Here the small index counts the steps, not the weights. This $m$ is a *running mean*. Its longer name is *exponential
# moving average*. To see what it contains, substitute each equation into the next one:
#
# $$
# \begin{aligned}
# m_1 &= (1 - \beta) \, g_1, \\
# m_2 &= (1 - \beta) \, (g_2 + \beta \, g_1), \\
# m_3 &= (1 - \beta) \, (g_3 + \beta \, g_2 + \beta^2 g_1).
# \end{aligned}
# $$
#
# So $m$ is a weighted sum of all the gradients so far. A gradient that is $k$ steps old has the factor
# $(1 - \beta) \, \beta^k$.

# %% tags=["figure"]
ages = np.arange(31)
plt.figure(figsize=(6.4, 2.2))
plt.bar(ages, 0.1 * 0.9**ages)
plt.xlabel("age $k$ of the gradient, in steps")
plt.ylabel("its factor in $m$")
plt.title(r"$\beta = 0.9$")
draw.show(
    "Bars that start at 0.1 and become smaller with age. A gradient that is 30 steps"
    " old has almost no effect on the running mean."
)

# %% [markdown]
# Recent gradients have the largest factors. So $m$ remembers approximately the last $1 / (1 - \beta)$ steps: about 10
# steps for $\beta = 0.9$, and about 1,000 steps for $\beta = 0.999$.
#
# If we step along $m$ instead of $g$, the method is called *momentum*. The weights then move like a heavy ball, which
# changes its direction slowly. Momentum also reduces the noise (the random error) in the gradient of a small batch.
#
# ## Bias correction
#
# The running mean has one fault. Suppose that every gradient is 1. Then their mean is 1, but $m_1 = 0.1$ and
# $m_2 = 0.19$. The first values are too small, because $m$ started at 0.
#
# We can find the exact size of this error. In a true mean, the factors add up to 1. After $t$ steps, our factors add up
# to
#
# $$
# \begin{aligned}
# & (1 - \beta) \, (1 + \beta + \dots + \beta^{t-1}) \\
# &= (1 + \beta + \dots + \beta^{t-1}) - (\beta + \beta^2 + \dots + \beta^t) \\
# &= 1 - \beta^t.
# \end{aligned}
# $$
#
# In the second line, all the terms cancel except the first and the last. So we divide by $1 - \beta^t$, and the factors
# add up to 1 again. We write the result as $\hat m$, which is read "m hat":
#
# $$
# \hat m_t = \frac{m_t}{1 - \beta^t}.
# $$
#
# In our example, $\hat m_1 = 0.1 / 0.1 = 1$ and $\hat m_2 = 0.19 / 0.19 = 1$. An estimate that is wrong on average is
# called *biased*, so this division is the *bias correction*. (It has no connection with the bias $b$ of a layer.) Let
# us try it on noisy gradients whose true mean is 1.

# %%
noisy = np.random.default_rng(0).normal(1, 0.3, 50)
beta, m, means, corrected_means = 0.9, 0, [], []
for t, g in enumerate(noisy, start=1):
    m = beta * m + (1 - beta) * g
    means.append(m)
    corrected_means.append(m / (1 - beta**t))

# %% tags=["figure"]
plt.plot(range(1, 51), noisy, ".", color=draw.GREY, label="gradients $g_t$")
plt.plot(range(1, 51), means, label="running mean $m_t$")
plt.plot(range(1, 51), corrected_means, label=r"corrected, $\hat m_t$")
plt.xlabel("step $t$")
plt.ylabel("gradient")
plt.legend(loc="lower right", ncols=3)
draw.show(
    "Noisy gradients around 1. The running mean rises slowly from 0.1. The corrected"
    " mean is near 1 from the first step."
)

# %% [markdown]
# The corrected mean is near 1 from the start. The uncorrected mean needs about thirty steps to reach it. After that,
# $\beta^t$ is almost 0, and the correction changes almost nothing.
#
# ## The typical size of a gradient
#
# For the second improvement, we need the typical size of each weight's gradient. The mean does not tell us that: the
# gradients $+100$ and $-100$ are large, but their mean is 0. So we square them first, then take the mean, and then take
# the square root. For $+100$ and $-100$ this gives 100.
#
# Adam therefore keeps a second running mean, $v$, of the *squared* gradient. In statistics, the mean of $g$ is called
# the *first moment*, and the mean of $g^2$ is the *second moment*. The name Adam comes from "adaptive moment
# estimation". Each of the two means has its own $\beta$.
#
# $$
# \begin{aligned}
# m &\leftarrow \beta_1 \, m + (1 - \beta_1) \, g & &\text{first moment} \\
# v &\leftarrow \beta_2 \, v + (1 - \beta_2) \, g^2 & &\text{second moment} \\
# \hat m &= m \, / \, (1 - \beta_1^t) & &\text{corrected mean} \\
# \hat v &= v \, / \, (1 - \beta_2^t) & &\text{corrected mean square} \\
# w &\leftarrow w - \eta \, \frac{\hat m}{\sqrt{\hat v} + \varepsilon} & &\text{the step}
# \end{aligned}
# $$
#
# This is all of Adam. The last line says: step along the mean gradient, divided by its typical size. Every operation
# works element by element, so each weight has its own $m$ and $v$.
#
# The tiny number $\varepsilon$ (epsilon) prevents a division of 0 by 0, for a weight whose gradient has always been 0.
# The usual values are $\beta_1 = 0.9$, $\beta_2 = 0.999$
# and $\varepsilon = 10^{-8}$. Settings like these, which we choose and training does not change, are called
# *hyperparameters*.


# %%
class Adam:
    def __init__(self, lr, beta1=0.9, beta2=0.999, eps=1e-8):
        self.lr, self.beta1, self.beta2, self.eps = lr, beta1, beta2, eps
        self.m = self.v = self.t = 0

    def corrected(self, moment, beta):
        return moment / (1 - beta**self.t)

    def step(self, w, g):
        # Count the step first. With t = 0, the correction would divide by 0.
        self.t += 1
        self.m = self.beta1 * self.m + (1 - self.beta1) * g
        self.v = self.beta2 * self.v + (1 - self.beta2) * g * g
        m_hat = self.corrected(self.m, self.beta1)
        v_hat = self.corrected(self.v, self.beta2)
        return w - self.lr * m_hat / (np.sqrt(v_hat) + self.eps)


adam_path = walk(Adam(lr=0.15), 50)
print(f"loss after 50 steps of gradient descent: {valley(descent_path[-1]):.2f}")
print(f"loss after 50 steps of Adam:             {valley(adam_path[-1]):.2f}")

# %% tags=["figure"]
plot_paths({"gradient descent, lr = 0.019": descent_path, "Adam, lr = 0.15": adam_path})
draw.show(
    "The same valley with two paths. Adam's path is a smooth wave that becomes smaller"
    " and ends near the minimum. Gradient descent ends far from it."
)

# %% [markdown]
# Adam's first step moves both weights by the same distance, although one gradient is 25 times larger than the other.
# Because of its momentum, it crosses the bottom of the valley a few times, each time by a smaller distance. During all
# this time it keeps moving towards the minimum.
#
# This valley is easy for Adam, because it lies along the $w_0$ axis. Adam gives each *weight* its own scale, so it
# helps much less in a valley that lies diagonally. But it does solve a common problem of real networks: the gradients
# of one layer are much larger than those of another.
#
# Now try it yourself in the figure below. Raise each learning rate slowly, and see how the path changes. Then turn the
# valley, so that it does not lie along the axis. Which optimiser is affected most?

# %% tags=["figure"]
interactive.optimisers()

# %% [markdown]
# ## A check for an optimiser
#
# An optimiser is not a derivative, so the gradient check cannot test it. We need a case that we can calculate by hand.
# Let the gradient be the same number $g$ at every step. Then the corrected means are exact: $\hat m = g$ and
# $\hat v = g^2$. If we ignore $\varepsilon$, the step is
#
# $$
# \eta \, \frac{g}{\sqrt{g^2}} = \eta \, \frac{g}{|g|} = \pm \eta.
# $$
#
# The size of $g$ has cancelled, and only its sign is left ($\pm$ means "plus or minus"). **In Adam, the learning rate
# is a distance.** It is how far a weight moves in one step when its recent gradients are similar. When they have
# different signs, $\hat m$ becomes smaller but $\hat v$ does not, so the weight moves less. This is why one rate, about
# 0.001, works for so many networks.
#
# That gives us a check: with a constant gradient of any size, every step must have the length $\eta$.


# %%
def step_lengths(optimiser, steps):
    """Step length / learning rate, for three weights with constant gradients."""
    gradients = np.array([0.01, -2.0, 5000.0])
    path = walk(optimiser, steps, lambda w: gradients, np.zeros(3))
    return np.abs(np.diff(path, axis=0)) / optimiser.lr


def check_optimiser(optimiser):
    lengths = step_lengths(optimiser, 100)
    verdict = "passed" if np.allclose(lengths, 1) else "FAILED"
    print(f"{verdict}: steps of {lengths.min():.2f} to {lengths.max():.2f} times lr")


check_optimiser(Adam(0.1))

# %% [markdown]
# Now we make a mistake on purpose, and leave out the bias correction. Then both $m$ and $v$ are too small at the start.
#
# **Predict:** will the first steps be too short or too long? Then run the next two cells.


# %% tags=["predict"]
class Uncorrected(Adam):
    def corrected(self, moment, beta):
        return moment


check_optimiser(Uncorrected(0.1))

# %% tags=["figure", "predict"]
for label, kind in [("Adam", Adam), ("without the correction", Uncorrected)]:
    plt.semilogx(range(1, 5001), step_lengths(kind(0.1), 5000)[:, 0], label=label)
plt.xlabel("step $t$")
plt.ylabel(r"length of the step / $\eta$")
plt.ylim(0)
plt.legend()
draw.show(
    "Step length against step number. Adam's is always 1. Without the correction it"
    " starts at 3.2, rises to 6.6 near step 12, and returns to 1 after 3,000 steps."
)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# The steps are too long. Without the correction, $m = (1 - \beta_1^t) \, g$ and $v = (1 - \beta_2^t) \, g^2$. So the
# length of the step is
#
# $$
# \eta \, \frac{1 - \beta_1^t}{\sqrt{1 - \beta_2^t}}.
# $$
#
# At $t = 1$, this is $0.1 / \sqrt{0.001} = 3.16$ times the rate. The top of the fraction comes near 1 in about thirty
# steps, but the bottom needs thousands. So the steps first become even longer. This happens at the start of training,
# when the network has seen very little data.
#
# </details>
#
# ## Gradient clipping
#
# Sometimes one unusual batch gives a gradient that is much larger than all the others. Gradient descent would then take
# a huge step. Adam does not, because the large gradient increases both $\hat m$ and $\sqrt{\hat v}$. But Adam has a
# problem afterwards. Suppose that the gradients are near 1, and one of them is 1,000. It adds
# $0.001 \times 1000^2 = 1000$ to $v$, and $v$ remembers it for thousands of steps. All those steps are too short.
#
# To prevent this, we shorten a very long gradient before the optimiser uses it. This is *gradient clipping*. Think of
# the gradients of all the weights as one long vector $g$. Its length is called its *norm*, and is written
# $\lVert g \rVert$. If the norm is above a limit $c$, we scale the vector so that its norm is $c$:
#
# $$
# \begin{aligned}
# \lVert g \rVert &= \sqrt{g_0^2 + g_1^2 + \dots} \, , \\
# g &\leftarrow \frac{g}{\max (1, \; \lVert g \rVert / c)}.
# \end{aligned}
# $$
#
# For example, $g = (6, 8)$ has the norm 10. With $c = 5$ it becomes $(3, 4)$. Every element is divided by the same
# number, so the direction does not change. If we limited each element separately, we would get $(5, 5)$, which has
# another direction.
#
# In the next experiment, the gradient of one weight is always 1, except at step 200.


# %%
def clip(g, limit):
    return g / max(1, np.sqrt(np.sum(g * g)) / limit)


def steps_for(gradients):
    optimiser = Adam(lr=1)
    return [-optimiser.step(0, g) for g in gradients]


one_large = np.ones(2000)
one_large[199] = 1000  # step 200
not_clipped = steps_for(one_large)
clipped = steps_for([clip(g, 5) for g in one_large])

# %% tags=["figure"]
plt.semilogy(range(1, 2001), not_clipped, label="not clipped")
plt.semilogy(range(1, 2001), clipped, label="clipped at 5")
plt.xlabel("step $t$")
plt.ylabel(r"length of the step / $\eta$")
plt.legend()
draw.show(
    "Step length against step number. Without clipping it falls from 1 to below 0.02"
    " after step 200, and stays below 0.1. With clipping it stays near 1."
)

# %% [markdown]
# The vertical axis has a log scale, so it is *logarithmic*: each labelled mark is ten times the one below it.
#
# Without clipping, one bad batch has almost stopped this weight. Even 1,800 steps later, it moves at less than a tenth
# of its normal speed. With clipping, the effect is small. Choose a limit that is above the usual norm, so that normal
# gradients are not changed.
#
# ## The same thing in `nn`
#
# `nn.Adam` keeps an $m$, a $v$ and a $t$ for each tensor that you give it. Here are its five equations. It changes $m$
# and $v$ *in place*, which means that it writes into the arrays that it already has. It writes the new $m$ in another
# form, $m + (1 - \beta_1)(g - m)$. The two "shortfalls" are $1 - \beta_1^t$ and $1 - \beta_2^t$. (`xp` is the engine's
# name for NumPy. You can ignore `@fused`, which lesson 19 explains.)

# %%
lessons.show(nn.adam.update)

# %% [markdown]
# The engine's clipping is `nn.clip_grad_norm_`. The `_` at the end of the name says that it changes what you give it:
# it replaces the `.grad` of each tensor. It first joins all the gradients into one long vector $g$, with `flatten`.
# Then it computes our two equations.

# %%
lessons.show(nn.clip_grad_norm_, optional=True)

# %% [markdown]
# Now the training loop has its final form, which we use for the rest of the course. (Small networks often need no
# clipping.) The order of its lines matters. Clipping comes after `backward` has computed the gradients, and before
# `step` uses them. In the valley, this loop must take the same fifty steps as our own code.

# %%
w = nn.Tensor(START, requires_grad=True)
optimiser = nn.Adam([w], lr=0.15)
engine_path = [w.numpy()]
for _ in range(50):
    loss = valley(w)  # 1. compute the loss
    optimiser.zero_grad()  # 2. remove the old gradients
    loss.backward()  # 3. compute the new gradients
    nn.clip_grad_norm_([w], 20)  # 4. clip them
    optimiser.step()  # 5. change the weights
    engine_path.append(w.numpy())

our_path = walk(Adam(0.15), 50, lambda w: clip(valley_gradient(w), 20))
print("ours:", our_path[-1])
print("nn:  ", engine_path[-1])
assert np.allclose(engine_path, our_path)

# %% [markdown]
# ## Optional: Muon, an optimiser for matrices
#
# **You can skip this section and go to the exercises.** It needs more linear algebra than the rest of the course, and
# no later lesson depends on it. We include it because the fastest settings for the course's models, the option
# `--preset fast` of their training commands, use it. The method is from Jordan et al., "Muon: An optimizer for hidden
# layers in neural networks". ("Et al." means "and others".)
#
# Adam gives every *element* of a weight matrix $W$ a step of about the same size. That does not help in a diagonal
# valley. Muon gives every *direction* a step of about the same size.
#
# ### The directions of a matrix
#
# In this section vectors are columns, so a layer computes $W x$. Let $G$ be the gradient of $W$. Every matrix can be
# written as a sum of simple parts, which is called its *singular value decomposition*, or SVD:
#
# $$
# G = \sum_k s_k \, U_k V_k^\top = U S V^\top.
# $$
#
# - Each $U_k V_k^\top$ is an outer product (lesson 3).
# - The vectors $V_k$ are directions of the layer's input. They have length 1, and are at right angles to each other.
#   They are the columns of $V$.
# - The vectors $U_k$ are directions of the output, with the same properties. They are the columns of $U$.
# - The number $s_k \ge 0$ is a *singular value*. It says how strongly $G$ connects $V_k$ to $U_k$. The matrix $S$ has
#   these numbers on its diagonal, and 0 elsewhere.
#
# Usually a few singular values are much larger than the others. Gradient descent then learns quickly in those few
# directions, and very slowly in all the others. This is the narrow valley again, but it does not lie along an axis.
#
# ### The best step
#
# Let the step be $W \leftarrow W - \eta X$, for a matrix $X$ that we can choose. If $\eta$ is small, the loss falls by
# $\eta$ times
#
# $$
# \sum_{i,j} G_{ij} X_{ij} = \sum_k s_k \, U_k^\top X V_k.
# $$
#
# The step must not change the layer's output too much. So we require that $X$ makes no vector longer:
# $\lVert X x \rVert \le \lVert x \rVert$. Then each $U_k^\top X V_k$ is at most 1, and the sum is at most $\sum_k s_k$.
# It has this largest value if $X V_k = U_k$ for every $k$. So the best step keeps the directions of $G$, and sets all
# its singular values to 1:
#
# $$
# X = U V^\top.
# $$
#
# To *orthogonalise* $G$ means to compute this $X$.
#
# ### Orthogonalising with matrix products
#
# An SVD is slow to compute, but we can avoid it. The columns of $U$ have length 1 and are at right angles, so
# $U^\top U$ is the identity matrix, which changes nothing in a product. The same is true of $V^\top V$. Start from
# $X = U S V^\top$. Then
#
# $$
# \begin{aligned}
# A = X X^\top &= U S^2 U^\top, \\
# A X &= U S^3 V^\top, \\
# A^2 X &= U S^5 V^\top.
# \end{aligned}
# $$
#
# Now choose three numbers $a$, $b$ and $c$, and add these matrices:
#
# $$
# \begin{aligned}
# a X + (b A + c A^2) X &= U \, p(S) \, V^\top, \\
# \text{where } p(s) &= a s + b s^3 + c s^5.
# \end{aligned}
# $$
#
# So three matrix products apply the function $p$ to every singular value, and do not change $U$ or $V$. We only need
# a $p$ that moves every $s$ towards 1.
#
# First we divide $G$ by the norm of all its elements, which equals $\sqrt{\sum_k s_k^2}$. Now no singular value is
# above 1. Then we apply $p$ five times. This is called a *Newton–Schulz iteration*. Muon's $p$ multiplies a small $s$
# by about 3.4 in each round.


# %%
def after_rounds(s, rounds):
    for _ in range(rounds):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    return s


# %% tags=["figure"]
at_start = np.geomspace(1e-3, 1, 500)
for rounds in (1, 3, 5):
    plt.semilogx(at_start, after_rounds(at_start, rounds), label=f"round {rounds}")
plt.axhline(1, color=draw.GREY, linestyle=":")
plt.xlabel("singular value at the start")
plt.ylabel("singular value after the round")
plt.legend()
draw.show(
    "Singular values after 1, 3 and 5 rounds. After five rounds, all those that"
    " started between 0.002 and 1 are near 1."
)

# %% [markdown]
# After five rounds, every value from 0.002 to 1 has moved to between 0.68 and 1.21. That is near enough to 1.

# %%
lessons.show(nn.muon.orthogonalise, optional=True)

# %% [markdown]
# We check the engine's code on a matrix $G$ whose SVD we know. Its largest singular value is 100 times its smallest.

# %%
random_matrix = np.random.default_rng(0).normal(size=(4, 6))
U, _, Vt = np.linalg.svd(random_matrix, full_matrices=False)  # Vt is Vᵀ
singular = np.array([10, 2, 0.5, 0.1])
G = U @ np.diag(singular) @ Vt
X = nn.muon.orthogonalise(G)
print("Uᵀ X V:", U.T @ X @ Vt.T + 1e-12, sep="\n")  # 1e-12 avoids printing −0

expected = after_rounds(singular / np.linalg.norm(G), 5)
assert np.allclose(X, U @ np.diag(expected) @ Vt, atol=1e-5)

# %% [markdown]
# Only the diagonal is filled, so the directions have not changed. The four singular values are now almost equal.
#
# ### The whole optimiser
#
# Muon uses momentum, because one gradient alone is noisy. Its momentum is a matrix $M$, and $\beta$ is near 0.9:
#
# $$
# \begin{aligned}
# M &\leftarrow \beta M + G \\
# X &= \mathrm{orthogonalise}(G + \beta M) \\
# W &\leftarrow (1 - \eta \lambda) \, W - \eta \cdot 0.2 \sqrt{n} \, X.
# \end{aligned}
# $$
#
# Here $n$ is the length of the longer side of the matrix. The typical size of an element of $U V^\top$ is
# $1 / \sqrt{n}$. The factor $0.2 \sqrt{n}$ changes it to 0.2, which is similar to Adam's steps. So one learning rate
# works for both optimisers (Liu et al., "Muon is Scalable for LLM Training").
#
# The number $\lambda$ (lambda) is the *weight decay*. It makes $W$ a little smaller at every step, which can reduce
# overfitting. Muon is only for matrices that multiply an input. Other weights, such as biases, are trained by Adam.
#
# Let us compare the two optimisers on one linear layer. Its inputs are 100 times larger in some directions than in
# others. These directions are random, so they do not lie along the axes. We try three rates for each optimiser.


# %%
def final_loss(make_optimiser, lr):
    rng = np.random.default_rng(0)
    directions, _ = np.linalg.qr(rng.normal(size=(30, 30)))  # at right angles
    x = rng.normal(size=(200, 30)) * np.geomspace(0.01, 1, 30) @ directions
    y = x @ rng.normal(size=(30, 30))
    W = nn.Tensor(np.zeros((30, 30)), requires_grad=True)
    optimiser = make_optimiser([W])
    for step in range(100):
        loss = ((x @ W - y) ** 2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.lr = lr * (1 - step / 100)
        optimiser.step()
    return loss.item()


def muon(weights):
    return nn.Muon(weights, weight_decay=0)


for name, make in [("Adam", nn.Adam), ("Muon", muon)]:
    print(name, *(f"  rate {lr}: {final_loss(make, lr):.5f}" for lr in (0.3, 1, 3)))

# %% [markdown]
# With the best rate for each, Muon's loss is more than ten times lower than Adam's. But we designed this problem to be
# good for Muon. On a real model, the difference is much smaller.
#
# ## Exercises
#
# ### Exercise 1 (derive): a weight that is rarely used
#
# Training has run for so long that $1 - \beta_1^t$ and $1 - \beta_2^t$ are both 1. One weight has had a gradient of 0
# during all that time. Now it gets one gradient $g$. After that, its gradient is always 0 again. Ignore $\varepsilon$.
#
# 1. How long is the first step of this weight?
# 2. How long is its step $k$ steps later?
# 3. How far does it move in total? Does the size of $g$ matter?
#
# Give formulas first, and then numbers for $\beta_1 = 0.9$ and $\beta_2 = 0.999$.
#
# <details><summary>Hint</summary>
#
# Find $m$ and $v$ just after the gradient arrives. In each later step, each of them is only multiplied by its own
# $\beta$. For a number $r$ between 0 and 1, the infinite sum $1 + r + r^2 + \dots$ equals $1 / (1 - r)$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The gradient makes $m = (1 - \beta_1) \, g$ and $v = (1 - \beta_2) \, g^2$. After $k$ more steps, they
# have been multiplied by $\beta_1^k$ and $\beta_2^k$. Write $r = \beta_1 / \sqrt{\beta_2}$. The length of the step is
#
# $$
# \eta \, \frac{\beta_1^k \, (1 - \beta_1) \, |g|}{\sqrt{\beta_2^k \, (1 - \beta_2) \, g^2}}
# = \eta \, \frac{1 - \beta_1}{\sqrt{1 - \beta_2}} \, r^k.
# $$
#
# The first step has $k = 0$, so its length is $3.16 \, \eta$. With $r = 0.90045$, the total distance is
# $3.16 \, \eta / (1 - r) = 31.8 \, \eta$. The size of $g$ does not matter.
#
# A common mistake is to stop after the first step, because the gradient is 0 again. But $m$ is not 0. The weight moves
# 90% of the distance after its gradient has returned to 0. Lesson 7 shows such weights: they belong to rare words.

# %% [markdown]
# ### Exercise 2 (write): AdaMax
#
# The Adam paper also describes *AdaMax*, which measures the size of the gradient in another way. It uses the largest
# recent gradient. It updates $m$ as Adam does. Instead of $v$ it keeps a size $u$, which starts at 0:
#
# $$
# u \leftarrow \max (\beta_2 \, u, \; |g|).
# $$
#
# The step is $\eta$ times the new mean, divided by the new size. There is no $\varepsilon$. You must decide two things.
# Which of $m$ and $u$ need a bias correction? Is there a square root? Use the lesson's check to decide: with a constant
# gradient, every step must have the length $\eta$, including the first.
#
# `w`, `g`, `m` and `u` are arrays with the same shape. `t` is the number of this step, so it is 1 in the first step.
# Return the new `w, m, u`. Do not change the arrays that you are given. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# With a constant gradient, what is $u$ after one step? What is it after two? `np.maximum` compares two arrays element
# by element.
#
# </details>


# %%
def adamax_step(w, g, m, u, t, lr, beta1, beta2):
    # BEGIN SOLUTION
    m = beta1 * m + (1 - beta1) * g
    # A constant g gives u = |g| in the first step, so u needs no correction.
    u = np.maximum(beta2 * u, np.abs(g))
    m_hat = m / (1 - beta1**t)
    return w - lr * m_hat / u, m, u
    # END SOLUTION


lessons.check("adamax_step", adamax_step)

# %% [markdown]
# ### Exercise 3 (write): warm-up
#
# In the first steps, $\hat v$ is computed from very few gradients, so it is not reliable. Many models therefore start
# with a small learning rate, and raise it slowly. This is called *warm-up*. A rule that gives the rate at each step is
# a *learning-rate schedule*.
#
# Write the schedule of FABIR, the model of lessons 12 to 14. The rate rises in a straight line, from 0 at step 0 to
# `peak` at step `warmup`. After that it falls in proportion to $1 / \sqrt{t}$. It has no jump at step `warmup`.
#
# Return the rate at step `t`. Both `t` and `warmup` are whole numbers, 1 or larger.
#
# <details><summary>Hint</summary>
#
# Write each of the two parts as `peak` times a function of `t / warmup`. Both functions must be 1 when `t` equals
# `warmup`. Draw the two curves on paper. Which one is lower on each side of that point?
#
# </details>


# %%
def warmed_up_rate(t, peak, warmup):
    # BEGIN SOLUTION
    # The two curves cross at t = warmup.
    return peak * min(t / warmup, np.sqrt(warmup / t))
    # END SOLUTION


lessons.check("warmed_up_rate", warmed_up_rate)

# %% [markdown]
# ### Exercise 4 (try and explain): why lower the rate?
#
# The paper of lesson 11 halves the learning rate whenever its model stops improving. To see why, we add noise to the
# valley's gradient, as small batches do. The function `run` takes a list of rates. It runs Adam for 2,000 steps with
# each rate, one after another, and prints the loss after each part.
#
# Try `[0.1] * 4`, then `[0.1, 0.05, 0.025, 0.0125]`, and then `[0.0001] * 4`. What is the final loss each time? Why?
#
# <details><summary>Hint</summary>
#
# At the minimum, the true gradient is 0 and only the noise is left. Does Adam stop moving there? For the last list: the
# weight $w_0$ starts at $-4$. How far can it move in 8,000 steps of length $\eta$?
#
# </details>


# %%
def run(rates):
    rng = np.random.default_rng(0)

    def noisy_gradient(w):
        return valley_gradient(w) + rng.normal(0, 10, w.shape)

    # One run depends on chance, so we make 100 runs together and print their mean.
    optimiser, w = Adam(rates[0]), np.tile(START, (100, 1))
    for rate in rates:
        optimiser.lr = rate
        w = walk(optimiser, 2000, noisy_gradient, w)[-1]
        print(f"rate {rate:g}: loss {valley(w) / 100:.2f}")


run([0.1])

# %% tags=["solution"]
for rates in ([0.1] * 4, [0.1, 0.05, 0.025, 0.0125], [0.0001] * 4):
    run(rates)
    print()

# %% [markdown] tags=["solution"]
# **Solution.** With a fixed rate of 0.1, the loss falls to about 0.5, and more steps do not lower it. The noise never
# stops, so Adam never stops. The noise moves the weights away from the minimum, and the true gradient moves them back.
# With shorter steps they stay nearer to the minimum. Each time we halve the rate, the final loss is about halved.
#
# A tiny rate from the start does not work, because the rate is a distance. At 0.0001, 8,000 steps can move a weight by
# about 0.8 at most, and $w_0$ must move by 4. So start with long steps, to come near the minimum, and end with short
# steps, to stay near it. When a loss stops falling, try a lower rate.

# %% [markdown]
# ## Your own engine
#
# Open `my_engine.py`, which is in the same folder as this notebook, and write `Adam.step`. Remember that each tensor
# has its own $m$, $v$ and $t$. When the check below passes, your engine can train a network: run
# `!python milestones.py classifier` in a new cell. A line that starts with `!` is a command, which runs another
# program. To stop it early, press the square button at the top of the notebook.

# %%
lessons.check_engine(6)
