# %% [markdown]
# # 6. Adam
#
# **You need:** lesson 5, and the sum of a geometric series. **Time:** about 75 minutes.
#
# Plain descent has one learning rate for every weight. But in a real network the gradients of different weights can be
# a thousand times apart. A rate that is safe for the steep ones leaves the gentle ones almost where they began.
#
# **Can each weight find a step of the right size by itself?**
#
# Both papers' models were trained by one answer to that, from Kingma and Ba's "Adam: A Method for Stochastic
# Optimization". It is five lines long, and we shall build it a line at a time.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## A narrow valley
#
# Two weights are enough to see the trouble. This loss is a hundred times more curved across its valley than along it:
#
# $$
# L = \tfrac12 \, (w_0^2 + 100 \, w_1^2), \qquad g = \Big( \frac{\partial L}{\partial w_0},
# \frac{\partial L}{\partial w_1} \Big) = (w_0, \; 100 \, w_1).
# $$
#
# As in the paper, we write $g$ for the gradient. We check it first, so that whatever goes wrong is not its fault.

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
# An *optimiser* is a rule that turns $g$ into a step. It may remember things from one step to the next, so we write it
# as a class. Here is plain descent.


# %%
class Descent:
    def __init__(self, lr):
        self.lr = lr

    def step(self, w, g):
        return w - self.lr * g


def walk(optimiser, steps, gradient=valley_gradient, start=START):
    path = [start]
    for _ in range(steps):
        path.append(optimiser.step(path[-1], gradient(path[-1])))
    return np.array(path)


def plot_paths(paths):
    w0, w1 = np.meshgrid(np.linspace(-4.5, 1.5, 100), np.linspace(-1.2, 1.2, 100))
    plt.contour(w0, w1, w0**2 / 2 + 50 * w1**2, [0.5, 2, 8, 32], colors="#CCCCCC", linewidths=1)
    for label, path in paths.items():
        plt.plot(*path.T, ".-", linewidth=1, label=label)
    plt.plot(0, 0, "k+", markersize=12, label="minimum")
    plt.xlabel("$w_0$")
    plt.ylabel("$w_1$")
    plt.legend(loc="upper right")
    plt.show()


plot_paths({"descent, lr = 0.019": walk(Descent(0.019), 50)})

# %% [markdown]
# Each step multiplies $w_1$ by $1 - 100 \eta$, which here is $-0.9$: it leaps from wall to wall, and with a rate above
# 0.02 it would climb out of the valley. So the rate cannot be raised. Yet each step multiplies $w_0$ by
# $1 - \eta = 0.981$, and after fifty steps more than a third of the way is left.
#
# The picture suggests two remedies. The leaps alternate in sign, so *averaging* recent gradients would cancel them. And
# the two slopes differ in size, so *dividing* each by its own typical size would even them out. Both need an average
# that is cheap to keep up to date.
#
# ## The first moment: a running mean
#
# Keep one number $m$ for each weight. Start it at $m_0 = 0$, and at step $t = 1, 2, \dots$ move it a little of the way
# towards the new gradient:
#
# $$
# m_t = \beta \, m_{t-1} + (1 - \beta) \, g_t.
# $$
#
# To see what it holds, write out the first few:
#
# $$
# \begin{aligned}
# m_1 &= (1 - \beta) \, g_1, \\
# m_2 &= (1 - \beta) \, (g_2 + \beta \, g_1), \\
# m_t &= (1 - \beta) \, (g_t + \beta \, g_{t-1} + \beta^2 g_{t-2} + \dots + \beta^{t-1} g_1).
# \end{aligned}
# $$
#
# Every gradient so far is there, fading by a factor of $\beta$ at each step. It falls to about $1/e$ of its share after
# $1 / (1 - \beta)$ steps, so $\beta = 0.9$ remembers about ten steps, and $\beta = 0.999$ about a thousand. Stepping
# along $m$ in place of $g$ is called *momentum*. It also smooths away some of the noise of small batches.
#
# ## The correction
#
# In a true average the shares sum to 1. Do ours? Call their sum $S = (1 - \beta)(1 + \beta + \dots + \beta^{t-1})$, and
# multiply out. All the middle terms cancel:
#
# $$
# S = (1 + \beta + \dots + \beta^{t-1}) - (\beta + \beta^2 + \dots + \beta^t) = 1 - \beta^t.
# $$
#
# The missing share, $\beta^t$, belongs to the 0 that we started from, which is no gradient at all. So if every gradient
# has the expected value $\mu$, then $m_t$ has the expected value $(1 - \beta^t) \, \mu$: it is *biased* towards 0. We
# know by exactly how much, so we divide:
#
# $$
# \hat m_t = \frac{m_t}{1 - \beta^t}.
# $$
#
# Here are both, for noisy gradients whose true mean is 1.

# %%
beta, t = 0.9, np.arange(1, 51)
noisy = rng.normal(1, 0.3, 50)
means = [0.0]
for g in noisy:
    means.append(beta * means[-1] + (1 - beta) * g)

plt.plot(t, noisy, ".", color=draw.GREY, label="gradients $g_t$")
plt.plot(t, means[1:], label="running mean $m_t$")
plt.plot(t, means[1:] / (1 - beta**t), label=r"corrected, $\hat m_t$")
plt.xlabel("step $t$")
plt.ylabel("gradient")
plt.legend(loc="lower right", ncols=3)
plt.show()

# %% [markdown]
# The corrected mean starts at the first gradient, which is all that there is to know at that point. The plain one takes
# some thirty steps to catch up. After that $\beta^t$ is nearly 0, and the correction does nothing.
#
# ## The second moment: a typical size
#
# The mean is no measure of size, since large gradients of opposite signs cancel in it. So keep a second running mean,
# $v$, of the *square* of the gradient, and correct it in the same way. Then $\sqrt{\hat v}$ is the typical size. The
# means of $g$ and of $g^2$ are called the first and second *moments*, and they give Adam its name: adaptive moment
# estimation. Here is all of it. Every operation is element by element.
#
# $$
# \begin{aligned}
# m &\leftarrow \beta_1 \, m + (1 - \beta_1) \, g & \hat m &= \frac{m}{1 - \beta_1^t} \\
# v &\leftarrow \beta_2 \, v + (1 - \beta_2) \, g^2 & \hat v &= \frac{v}{1 - \beta_2^t} \\
# w &\leftarrow w - \eta \, \frac{\hat m}{\sqrt{\hat v} + \varepsilon}
# \end{aligned}
# $$
#
# The usual values are $\beta_1 = 0.9$ and $\beta_2 = 0.999$. The tiny $\varepsilon = 10^{-8}$ saves a weight whose
# gradient has always been 0 from dividing 0 by 0.


# %%
class Adam:
    def __init__(self, lr, beta1=0.9, beta2=0.999, eps=1e-8):
        self.lr, self.beta1, self.beta2, self.eps = lr, beta1, beta2, eps
        self.m = self.v = self.t = 0

    def corrected(self, moment, beta):
        return moment / (1 - beta**self.t)

    def step(self, w, g):
        self.t += 1  # first, or the correction would divide by 1 − β⁰ = 0
        self.m = self.beta1 * self.m + (1 - self.beta1) * g
        self.v = self.beta2 * self.v + (1 - self.beta2) * g * g
        m_hat, v_hat = self.corrected(self.m, self.beta1), self.corrected(self.v, self.beta2)
        return w - self.lr * m_hat / (np.sqrt(v_hat) + self.eps)


paths = {"descent, lr = 0.019": walk(Descent(0.019), 50), "Adam, lr = 0.15": walk(Adam(0.15), 50)}
for label, path in paths.items():
    print(f"{label:20} loss after 50 steps: {valley(path[-1]):.2f}")
plot_paths(paths)

# %% [markdown]
# Adam's first step moves both weights by the same distance, although one slope is 25 times the other. Its momentum then
# carries it past the floor of the valley and back, in swings that die away, while it travels steadily along.
#
# We have been kind to Adam, because this valley lies along an axis. Adam gives each *weight* its own scale, so it
# cannot even out a valley that runs diagonally. But one layer's gradients being far larger than another's is just the
# kind of trouble that it does cure.
#
# ## A check for an optimiser
#
# An optimiser is nobody's derivative, so the gradient check cannot test it. We need a case that we can work out by
# hand. Let the gradient be the same $g$ at every step. Then the corrected means are exact, $\hat m = g$ and
# $\hat v = g^2$, and apart from $\varepsilon$ the step is
#
# $$
# \eta \, \frac{g}{\sqrt{g^2}} = \pm \eta.
# $$
#
# The size of $g$ has cancelled. **In Adam, the learning rate is a distance**: how far a weight moves in one step when
# its gradients agree. When they disagree, $\hat m$ shrinks and $\hat v$ does not, so the weight moves less. That is why
# one rate, about 0.001, suits so many networks.
#
# So here is the check. With steady gradients of any size, every step must have the length $\eta$.


# %%
def step_lengths(optimiser, steps):
    """In units of the learning rate, for three weights whose gradients never change."""
    path = walk(optimiser, steps, lambda w: np.array([0.01, -2.0, 5000.0]), np.zeros(3))
    return np.abs(np.diff(path, axis=0)) / optimiser.lr


def steady_check(optimiser):
    lengths = step_lengths(optimiser, 100)
    verdict = "passed" if np.allclose(lengths, 1) else "FAILED"
    print(f"{verdict}: the steps are between {lengths.min():.2f} and {lengths.max():.2f} times the rate")


steady_check(Adam(0.1))

# %% [markdown]
# Now the wrong version, which leaves out the correction. Both moments then start too small. Before you run it, predict:
# will its first steps be too short, or too long?


# %%
class Uncorrected(Adam):
    def corrected(self, moment, beta):
        return moment


steady_check(Uncorrected(0.1))

t = np.arange(1, 5001)
plt.semilogx(t, step_lengths(Adam(0.1), 5000)[:, 0], label="Adam")
plt.semilogx(t, step_lengths(Uncorrected(0.1), 5000)[:, 0], label="without the correction")
plt.semilogx(t, (1 - 0.9**t) / np.sqrt(1 - 0.999**t), "k:", label="the formula below")
plt.xlabel("step $t$")
plt.ylabel(r"length of the step / $\eta$")
plt.ylim(0)
plt.legend()
plt.show()

# %% [markdown]
# Too long. Without the correction $m = (1 - \beta_1^t) \, g$ and $v = (1 - \beta_2^t) \, g^2$, so the length of the
# step is
#
# $$
# \eta \, \frac{1 - \beta_1^t}{\sqrt{1 - \beta_2^t}}.
# $$
#
# At $t = 1$ that is $0.1 / \sqrt{0.001} = 3.16$ times the rate. The top then recovers in tens of steps and the bottom
# in thousands, so it gets worse before it gets better. The longest steps come just when the network knows least.
#
# ## Clipping
#
# Now and then one batch gives a gradient far larger than the rest. Descent would leap far away.
# Adam does not, since the large gradient swells $\sqrt{\hat v}$ along with $\hat m$. Its trouble comes afterwards. A
# gradient of 1,000 among gradients of 1 adds $0.001 \times 1000^2 = 1000$ to $v$, and $v$ has a long memory.
#
# The guard is to **clip** the gradient before the optimiser sees it. Take the length, or *norm*, of all the network's
# gradients together, and if it is above a limit $c$, scale it down to $c$:
#
# $$
# \lVert g \rVert = \sqrt{\sum_i g_i^2}, \qquad g \leftarrow \frac{g}{\max (1, \; \lVert g \rVert / c)}.
# $$
#
# Every element is divided by the same number, so the direction is kept. Cutting each element off at $\pm c$ would
# change it. Here is a weight whose gradient is always 1, except at step 200.


# %%
def clip(g, limit):
    return g / max(1, np.sqrt(np.sum(g * g)) / limit)


spiked = np.ones((2000, 1))
spiked[199] = 1000
for label, gradients in {"not clipped": spiked, "clipped at 5": [clip(g, 5) for g in spiked]}.items():
    optimiser = Adam(lr=1)
    plt.semilogy(np.arange(1, 2001), [-optimiser.step(0, g) for g in gradients], label=label)
plt.xlabel("step $t$")
plt.ylabel(r"length of the step / $\eta$")
plt.legend()
plt.show()

# %% [markdown]
# Without clipping, one bad batch has all but stopped this weight: 1,800 steps later it still moves at less than a tenth
# of its proper speed. With clipping there is only a blip. Choose the limit above the usual norm, so that ordinary steps
# are left alone.
#
# ## The same thing in `nn`
#
# `nn.Adam` keeps an $m$, a $v$ and a $t$ for each tensor that it is given. Here is its arithmetic. It changes the
# moments in place, to save making new arrays. (It can also update just a few rows of a matrix, which is for lesson 7.)

# %%
lessons.show(nn.Adam._update)

# %% [markdown]
# Its clipping changes each `.grad` in place, which is what the underscore at the end of its name means.

# %%
lessons.show(nn.clip_grad_norm_)

# %% [markdown]
# With these, the training loop has its final form, the one that trains both models. The order matters:
# clipping comes after `backward` has made the gradients, and before `step` uses them. In the valley, it must take the
# same fifty steps as ours.

# %%
w = nn.Tensor(START, requires_grad=True)
optimiser = nn.Adam([w], lr=0.15)
path = [w.numpy()]
for _ in range(50):
    loss = valley(w)
    optimiser.zero_grad()
    loss.backward()
    nn.clip_grad_norm_([w], 20)
    optimiser.step()
    path.append(w.numpy())

ours = walk(Adam(0.15), 50, lambda w: clip(valley_gradient(w), 20))
print("ours:", ours[-1])
print("nn's:", path[-1])
assert np.allclose(path, ours)

# %% [markdown]
# ## Optional: Muon, an optimiser for matrices
#
# This section needs the singular value decomposition. Nothing later depends on it, but the course's fastest recipe,
# `--preset fast`, uses it. The method is from Jordan et al., "Muon: An optimizer for hidden layers in neural networks".
#
# Adam gives every *element* a step of about the same size. But most weights form a matrix $W$, and what matters is how
# the layer's output $W x$ changes. Write the gradient $G$ of that matrix as its **singular value decomposition** (SVD):
#
# $$
# G = U S V^\top = \sum_k s_k \, u_k v_k^\top.
# $$
#
# The $v_k$ are directions of the input, at right angles to each other and of length 1. The $u_k$ are such directions of
# the output. Each *singular value* $s_k \ge 0$ says how strongly the gradient connects $v_k$ to $u_k$. Usually a few of
# them are much larger than the rest. Descent then learns in those few directions, and hardly moves in the others. It is
# the narrow valley again, but the valley does not lie along the axes, so Adam cannot remove it.
#
# **Which step is best?** Let the step be $W \leftarrow W - \eta X$. For a small $\eta$, the loss falls by $\eta$ times
#
# $$
# \sum_{i,j} G_{ij} X_{ij} = \sum_k s_k \, u_k^\top X v_k.
# $$
#
# To keep the step safe, we ask that $X$ makes no vector longer: $\lVert X x \rVert \le \lVert x \rVert$. Then each
# $u_k^\top X v_k$ is at most 1, and the sum is at most $\sum_k s_k$. It reaches that value if $X v_k = u_k$ for every
# $k$. So the best step keeps the directions of $G$, and sets all its singular values to 1:
#
# $$
# X = U V^\top.
# $$
#
# This is called *orthogonalising* $G$.
#
# **How can we get it without an SVD**, which is slow? Use $U^\top U = I$ and $V^\top V = I$. If $X = U S V^\top$, then
#
# $$
# A = X X^\top = U S^2 U^\top, \qquad A X = U S^3 V^\top, \qquad A^2 X = U S^5 V^\top.
# $$
#
# So three matrix products apply a polynomial to each singular value, and leave $U$ and $V$ as they are:
#
# $$
# a X + (b A + c A^2) X = U \, p(S) \, V^\top, \qquad p(s) = a s + b s^3 + c s^5.
# $$
#
# First divide $G$ by its norm, which is $\sqrt{\sum_k s_k^2}$, so that no singular value is above 1. Then apply $p$
# five times. This is a *Newton–Schulz iteration*. Muon's $p$ multiplies a small $s$ by 3.4 in each round.


# %%
def polynomial(s):
    return 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5


singular = start = np.geomspace(1e-3, 1, 500)
for rounds in range(1, 6):
    singular = polynomial(singular)
    if rounds in (1, 3, 5):
        plt.semilogx(start, singular, label=f"after round {rounds}")
plt.axhline(1, color=draw.GREY, linestyle=":")
plt.xlabel("singular value at the start")
plt.ylabel("singular value")
plt.legend()
plt.show()

# %% [markdown]
# After five rounds, every value from 0.002 to 1 is between 0.68 and 1.21. They do not reach exactly 1, and they do not
# need to. Here is the engine's code, and a check against NumPy's SVD. The gradient's singular values differ by a factor
# of 100.

# %%
lessons.show(nn.muon.orthogonalise)

# %%
U, _, Vt = np.linalg.svd(np.random.default_rng(0).normal(size=(4, 6)), False)
G = U @ np.diag([10, 2, 0.5, 0.1]) @ Vt
X = nn.muon.orthogonalise(G)
print("Uᵀ X V:", U.T @ X @ Vt.T + 1e-12, sep="\n")

singular = np.array([10, 2, 0.5, 0.1]) / np.linalg.norm(G)
for _ in range(5):
    singular = polynomial(singular)
assert np.allclose(X, U @ np.diag(singular) @ Vt, atol=1e-5)

# %% [markdown]
# The result is diagonal, so the directions have not changed, and the four values are now almost equal.
#
# Muon orthogonalises the momentum, which is less noisy than one gradient. With $\beta$ near 0.9, one step is
#
# $$
# \begin{aligned}
# M &\leftarrow \beta M + G \\
# X &= \mathrm{orthogonalise}(G + \beta M) \\
# W &\leftarrow (1 - \eta \lambda) \, W - \eta \cdot 0.2 \sqrt{n} \, X.
# \end{aligned}
# $$
#
# Here $n$ is the longer side of the matrix. The elements of $U V^\top$ have a root mean square of $1 / \sqrt{n}$, so
# this factor makes it 0.2, about as in Adam's steps. One learning rate then suits both optimisers (Liu et al., "Muon is
# Scalable for LLM Training"). The number $\lambda$ is the *weight decay*: it shrinks $W$ a little at every step. Biases
# and word vectors are not matrices that multiply an input, so they stay with Adam.
#
# Let us compare the two on a linear layer whose inputs are 100 times larger in some directions than in others. The
# directions are random, so they do not lie along the axes. We try three rates for each optimiser.


# %%
def final_loss(make_optimiser, lr):
    random = np.random.default_rng(0)
    directions, _ = np.linalg.qr(random.normal(size=(30, 30)))
    x = random.normal(size=(200, 30)) * np.geomspace(0.01, 1, 30) @ directions
    y = x @ random.normal(size=(30, 30))
    W = nn.Tensor(np.zeros((30, 30)), requires_grad=True)
    optimiser = make_optimiser([W])
    for step in range(100):
        optimiser.zero_grad()
        loss = ((x @ W - y) ** 2).mean()
        loss.backward()
        optimiser.lr = lr * (1 - step / 100)
        optimiser.step()
    return loss.item()


rivals = {"Adam": nn.Adam, "Muon": lambda weights: nn.Muon(weights, weight_decay=0)}
for name, make in rivals.items():
    print(name, *(f"  rate {lr}: {final_loss(make, lr):.5f}" for lr in (0.3, 1, 3)))

# %% [markdown]
# At its best rate, Muon's loss is more than ten times lower than Adam's. This problem was made to suit it. On a real
# model, expect a much smaller gain.
#
# ## Exercises
#
# ### Exercise 1 (derive): a weight that is seldom used
#
# Training has gone on for so long that both corrections are 1. One weight has had a gradient of 0 all that time. Now it
# gets a single gradient $g$, and after that 0 again for ever. Ignore $\varepsilon$.
#
# How long is its first step? How long is the step $k$ steps later? How far does it travel in all? Give formulas, and
# then numbers for $\beta_1 = 0.9$ and $\beta_2 = 0.999$. Does the size of $g$ matter?
#
# <details><summary>Hint</summary>
#
# Find $m$ and $v$ just after the gradient arrives. From then on, each is only multiplied by its own $\beta$. For
# $|r| \lt 1$, the series $1 + r + r^2 + \dots$ sums to $1 / (1 - r)$.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The gradient makes $m = (1 - \beta_1) \, g$ and $v = (1 - \beta_2) \, g^2$. After $k$ more steps these
# have been multiplied by $\beta_1^k$ and $\beta_2^k$, so the step has the length
#
# $$
# \eta \, \frac{\beta_1^k \, (1 - \beta_1) \, |g|}{\sqrt{\beta_2^k \, (1 - \beta_2) \, g^2}}
# = \eta \, \frac{1 - \beta_1}{\sqrt{1 - \beta_2}} \, r^k, \qquad r = \frac{\beta_1}{\sqrt{\beta_2}}.
# $$
#
# The first step, with $k = 0$, is $3.16 \, \eta$. With $r = 0.90045$, all the steps together come to
# $3.16 \, \eta / (1 - r) = 31.8 \, \eta$, whatever the size of $g$. A usual slip is to stop after the first step,
# because the gradient is 0 again. But $m$ is not 0, and nine tenths of the journey is made by coasting on it.
#
# The vector of a rare word is just such a weight. Lesson 7 comes back to it.

# %% [markdown]
# ### Exercise 2 (write): AdaMax
#
# The same paper gives a variant with another measure of size: the largest recent gradient. It keeps $m$ as Adam does,
# and in place of $v$ it keeps, starting from $u = 0$,
#
# $$
# u \leftarrow \max (\beta_2 \, u, \; |g|).
# $$
#
# The step is $\eta$ times the mean over the size, with no $\varepsilon$. It is for you to decide which of the two needs
# a correction, and whether there is a square root: a steady gradient must give steps of length $\eta$ from the start.
#
# `w`, `g`, `m` and `u` are arrays of one shape, and `t` is the number of this step, already counted. Return the new
# `w, m, u`, and leave the arrays that you were given unchanged. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# With a steady gradient, what is $u$ after one step? After two? `np.maximum` compares two arrays element by element.
#
# </details>


# %%
def adamax_step(w, g, m, u, t, lr, beta1, beta2):
    # BEGIN SOLUTION
    m = beta1 * m + (1 - beta1) * g
    u = np.maximum(beta2 * u, np.abs(g))  # a steady g gives u = |g| at once: the first 0 leaves no trace to correct
    return w - lr * m / (1 - beta1**t) / u, m, u
    # END SOLUTION


lessons.check("adamax_step", adamax_step)

# %% [markdown]
# ### Exercise 3 (write): warming up
#
# The correction makes $\hat v$ right on average, but in the first steps it rests on very few gradients. So FABIR, the
# second model of this course, starts gently. Its rate rises in a straight line, from 0 at step 0 to `peak` at step
# `warmup`. From there it falls in proportion to $1 / \sqrt{t}$, with no jump.
#
# Return the rate at step `t`, which is a whole number from 1 up.
#
# <details><summary>Hint</summary>
#
# Write each part as `peak` times a function of `t / warmup` that is 1 when `t` equals `warmup`. Sketch the two. Which
# is the lower on each side?
#
# </details>


# %%
def warmed_up_rate(t, peak, warmup):
    # BEGIN SOLUTION
    return peak * min(t / warmup, np.sqrt(warmup / t))  # the two curves cross at t = warmup
    # END SOLUTION


lessons.check("warmed_up_rate", warmed_up_rate)

# %% [markdown]
# ### Exercise 4 (try and explain): why lower the rate?
#
# The Attention Team, the first model of this course, halves its rate whenever it stops improving. To see why, we add
# noise to the valley's gradient, as small batches would. The function takes a list of rates, and runs Adam for 2,000
# steps at each in turn. Try `[0.1] * 4`, then `[0.1, 0.05, 0.025, 0.0125]`, then `[0.0001] * 4`. Where does the loss
# settle each time, and why?
#
# <details><summary>Hint</summary>
#
# At the very bottom, the true gradient is 0 and only the noise is left. Does Adam stand still there? And how far can
# 8,000 steps of length $\eta$ take a weight that starts at $-4$?
#
# </details>


# %%
def noisy_gradient(w):
    return valley_gradient(w) + rng.normal(0, 10, w.shape)


def run(rates):
    optimiser, w = Adam(rates[0]), np.tile(START, (100, 1))  # a hundred runs side by side, to average out the luck
    for rate in rates:
        optimiser.lr = rate
        w = walk(optimiser, 2000, noisy_gradient, w)[-1]
        print(f"rate {rate:g}: loss {valley(w) / 100:.2f}", end="   ")
    print()


run([0.1])

# %% tags=["solution"]
run([0.1] * 4)
run([0.1, 0.05, 0.025, 0.0125])
run([0.0001] * 4)

# %% [markdown] tags=["solution"]
# **Solution.** At a fixed 0.1 the loss reaches a floor near 0.5, and more steps do not lower it. The noise never stops,
# so neither does Adam: the weights wander round the minimum, kicked away by the noise and pulled back by the slope.
# Shorter steps make smaller kicks, and each halving of the rate roughly halves the floor.
#
# Then why not use a tiny rate from the start? Because the rate is a distance. At 0.0001, 8,000 steps can carry a weight
# about 0.8 at the most, and $w_0$ has 4 to go. So start with long steps, to get there, and end with short ones, to
# settle. A loss that has stopped falling may only be asking for a lower rate.
