# %% [markdown]
# # 1. Derivatives, and the gradient check
#
# **You need:** Python, NumPy basics and the chain rule. **Time:** about an hour.
#
# A network learns by nudging each of its weights in the direction that lowers a loss. The derivatives say which
# direction that is, and in this course you will work all of them out by hand. But a wrong derivative raises no error.
# The network just learns badly, and nothing tells you why. So before we derive anything, we need an answer to this:
#
# **How can you know that a derivative is right?**
#
# Run each cell with Shift+Enter. The exercises are at the end, and nothing else depends on them.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw

rng = np.random.default_rng(0)
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## A derivative is a slope that you can measure
#
# The derivative $f'(x)$ is the slope of the tangent at $x$. To measure it without any calculus, take two points of the
# curve that lie close together, and divide the rise by the run. There are two natural ways to choose the points:
#
# $$
# \text{one-sided:}\quad \frac{f(x + \varepsilon) - f(x)}{\varepsilon}
# \qquad\qquad
# \text{central:}\quad \frac{f(x + \varepsilon) - f(x - \varepsilon)}{2\varepsilon}
# $$
#
# Here are both for $f = \tanh$, with a step $\varepsilon$ that is large enough to see.

# %%
x, eps = 0.7, 0.6
grid = np.linspace(-0.2, 1.6, 100)
tangent = np.tanh(x) + (grid - x) / np.cosh(x) ** 2

fig, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True)
for ax, title, ends in zip(axes, ["one-sided", "central"], [[x, x + eps], [x - eps, x + eps]]):
    ax.plot(grid, np.tanh(grid), label="tanh")
    ax.plot(grid, tangent, "--", color=draw.GREY, label="tangent at $x = 0.7$")
    ax.plot(ends, np.tanh(ends), "o-", label="measured slope")
    ax.set(title=title, xlabel="$x$")
axes[0].set_ylabel("$f(x)$")
axes[0].legend()
plt.show()

# %% [markdown]
# The one-sided line is plainly too flat. The central one is almost parallel to the tangent, although its points are
# twice as far apart. We shall see why in a moment.
#
# ## A derivative to test
#
# Let us work one out by hand. Write $\tanh$ as a quotient:
#
# $$
# y = \tanh x = \frac{s}{c}, \qquad s = e^x - e^{-x}, \qquad c = e^x + e^{-x}.
# $$
#
# Differentiating $e^{-x}$ flips its sign, so $s' = c$ and $c' = s$. The quotient rule then gives
#
# $$
# \frac{dy}{dx} = \frac{s'c - s\,c'}{c^2} = \frac{c^2 - s^2}{c^2} = 1 - \left(\frac{s}{c}\right)^2 = 1 - y^2.
# $$
#
# That is a claim, and now we can measure whether it holds.


# %%
def one_sided(f, x, eps):
    return (f(x + eps) - f(x)) / eps


def central(f, x, eps):
    return (f(x + eps) - f(x - eps)) / (2 * eps)


x = 0.7
by_hand = 1 - np.tanh(x) ** 2
print(f"by hand    {by_hand:.8f}")
print(f"one-sided  {one_sided(np.tanh, x, 1e-3):.8f}")
print(f"central    {central(np.tanh, x, 1e-3):.8f}")

# %% [markdown]
# With the same step, 0.001, the one-sided difference is off in the fourth decimal place and the central one only in the
# eighth. Taylor's series, written for a step each way, shows the reason:
#
# $$
# \begin{aligned}
# f(x + \varepsilon) &= f(x) + \varepsilon f'(x) + \tfrac12 \varepsilon^2 f''(x)
#   + \tfrac16 \varepsilon^3 f'''(x) + \dots \\
# f(x - \varepsilon) &= f(x) - \varepsilon f'(x) + \tfrac12 \varepsilon^2 f''(x)
#   - \tfrac16 \varepsilon^3 f'''(x) + \dots
# \end{aligned}
# $$
#
# Take $f(x)$ from the first line and divide by $\varepsilon$: you get $f'(x) + \tfrac12 \varepsilon f''(x) + \dots$, so
# the one-sided error is proportional to $\varepsilon$. Now take the second line from the first instead. The
# $\varepsilon^2$ terms cancel, and dividing by $2\varepsilon$ leaves
# $f'(x) + \tfrac16 \varepsilon^2 f'''(x) + \dots$, so the central error is proportional to $\varepsilon^2$.
#
# ## How small should the step be?
#
# By that argument, the smaller the better. Predict what a plot of the error against the step looks like, then run this.

# %%
steps = np.logspace(-15, -1, 57)
for name, difference, dtype in [
    ("one-sided, float64", one_sided, np.float64),
    ("central, float64", central, np.float64),
    ("central, float32", central, np.float32),
]:
    measured = difference(np.tanh, dtype(x), steps.astype(dtype))
    plt.loglog(steps, np.abs(measured - by_hand), ".-", label=name)
plt.xlabel(r"step $\varepsilon$")
plt.ylabel("error of the measured slope")
plt.legend()
plt.show()

# %% [markdown]
# Read it from right to left. At first the error falls as Taylor promised: a step ten times smaller gives an error ten
# times smaller for the one-sided difference, and a hundred times smaller for the central one. Then it turns and climbs.
#
# The culprit is rounding. A float64 holds about 16 digits, so each value of $f$ is off by some
# $\delta \approx 10^{-16}$. Subtracting two nearly equal values cancels their leading digits but not their errors, and
# then we divide by a tiny number. So there are two errors, which pull in opposite directions:
#
# $$
# \text{error of the central difference} \approx
# \underbrace{\varepsilon^2}_{\text{Taylor}} + \underbrace{\delta / \varepsilon}_{\text{rounding}}
# $$
#
# The sum is least about where the two are equal, at $\varepsilon^3 \approx \delta$. That is a step between $10^{-6}$
# and $10^{-5}$, and an error below $10^{-10}$. A float32 has $\delta \approx 10^{-7}$: its best step is near $10^{-2}$,
# and for steps below about $10^{-8}$ the sum $x + \varepsilon$ rounds back to $x$, so the measured slope is 0.
#
# Networks are trained in float32, because it is faster. **Check gradients in float64, with central differences and a
# step near $10^{-6}$.**
#
# ## From a derivative to a backward function
#
# In a network, $y = f(x)$ is one step among many, and what we want is the derivative of the final loss $L$. Suppose
# that somebody hands us $\partial L / \partial y$, the *upstream gradient*. For $\tanh$, applied to each element of an
# array, the chain rule gives
#
# $$
# \frac{\partial L}{\partial x_i} = \frac{\partial L}{\partial y_i} \, \frac{dy_i}{dx_i}
# = \frac{\partial L}{\partial y_i} \, (1 - y_i^2).
# $$
#
# In code, all through this course, **`dx` means $\partial L / \partial x$**, and it has the shape of `x`. A *backward
# function* turns `dy` into `dx`.


# %%
def tanh_backward(x, dy):
    y = np.tanh(x)
    return dy * (1 - y * y)


# %% [markdown]
# To test it we need a loss, and we are free to invent one. Pick an array $u$ of random numbers, and let
#
# $$
# L = \sum_i u_i \, y_i, \qquad \text{so that} \qquad \frac{\partial L}{\partial y_i} = u_i.
# $$
#
# Now there are two independent ways to $\partial L / \partial x$. One is to call the backward function with `dy = u`.
# The other is to nudge each element of $x$ in turn and watch $L$. Comparing them is the **gradient check**.


# %%
def numeric_gradient(loss, x, eps=1e-6):
    dx = np.zeros(x.shape)
    for i in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[i] = eps
        dx[i] = (loss(x + nudge) - loss(x - nudge)) / (2 * eps)
    return dx


def gradient_check(forward, backward, x, u):
    measured = numeric_gradient(lambda x: np.sum(u * forward(x)), x)
    claimed = backward(x, u)
    agree = np.allclose(claimed, measured, rtol=1e-5, atol=1e-7)
    print("passed" if agree else "FAILED", f"  largest difference {np.abs(claimed - measured).max():.0e}")


x, u = rng.standard_normal((2, 5))
gradient_check(np.tanh, tanh_backward, x, u)

# %% [markdown]
# "Agree" means a difference of at most $10^{-7} + 10^{-5}\,|\text{measured}|$. The relative part allows for large
# gradients, and the absolute part for a true gradient of 0, where all that we measure is rounding.
#
# Never trust a check until you have seen it fail. Here is a slip of one character: `x` where `y` should be.


# %%
def x_for_y(x, dy):
    return dy * (1 - x * x)


gradient_check(np.tanh, x_for_y, x, u)

# %% [markdown]
# Right and wrong are about nine powers of ten apart. That is typical: the verdict is seldom a close call.
#
# ## Checks that cannot fail
#
# Why were $x$ and $u$ random? Tidy numbers would be easier to read. Let us try some, on three backward functions that
# are all wrong. The third belongs to a function that divides each element by the sum of them all.


# %%
def forgets_dy(x, dy):
    return 1 - np.tanh(x) ** 2


def shares(x):
    return x / x.sum()


def all_zeros(x, dy):
    return np.zeros(x.shape)


zeros, ones, positive = np.zeros(5), np.ones(5), rng.uniform(1, 2, 5)
gradient_check(np.tanh, x_for_y, zeros, u)
gradient_check(np.tanh, forgets_dy, x, ones)
gradient_check(shares, all_zeros, positive, ones)

# %% [markdown]
# All three pass.
#
# 1. At $x = 0$, $y$ is 0 too, so confusing them does no harm.
# 2. With $u = 1$, forgetting to multiply by `dy` is forgetting to multiply by 1.
# 3. With $u = 1$, the loss is the sum of the shares, which is 1 whatever $x$ is. Its gradient really is 0. The softmax
#    of lesson 4 sums to 1 in the same way.
#
# Random numbers have no such coincidences:

# %%
gradient_check(np.tanh, x_for_y, x, u)
gradient_check(np.tanh, forgets_dy, x, u)
gradient_check(shares, all_zeros, positive, u)

# %% [markdown]
# One blind spot remains. The check says that a backward function matches its forward function. It cannot say that the
# forward function is the one you meant: for that, compare a value with one worked out in another way.
#
# ## The same thing in `nn`
#
# This is the engine's `tanh`, from its source. `x.data` is the array inside a tensor, `xp` is NumPy, and `record` keeps
# the backward function for later; lessons 2 and 3 build all that. Our formula is in the last line. The first line,
# `@takes_tensors`, only checks the arguments, so that a wrong one gets a clear message.

# %%
lessons.show(nn.tanh)

# %%
tensor = nn.Tensor(x, requires_grad=True)
nn.tanh(tensor).backward(u)
print("ours:", tanh_backward(x, u))
print("nn's:", tensor.grad)
assert np.allclose(tensor.grad, tanh_backward(x, u))

# %% [markdown]
# The engine has a gradient check too, which the rest of the course uses. It does what ours does: float64, central
# differences, a step of $10^{-6}$ and a random $u$. It reports the element that came nearest to failing.

# %%
nn.gradcheck(nn.tanh, tensor)

# %% [markdown]
# Given a wrong backward function, it raises an error that says where to look.


# %%
def wrong_tanh(x):
    return nn.record(np.tanh(x.data), (x,), lambda dy: (x_for_y(x.data, dy),))


try:
    nn.gradcheck(wrong_tanh, tensor)
except AssertionError as error:
    print(error)

# %% [markdown]
# If measuring is so dependable, why derive anything? Count the cost. `numeric_gradient` runs the forward function twice
# for every element, so a network of a million weights would run two million times to take one step of training. The
# next lesson gets all the million derivatives from one pass forward and one pass back.
#
# ## Exercises
#
# Where there is a `lessons.check`, replace the `raise NotImplementedError` line with your code and run the cell. The
# check tries your function on fresh random inputs, and tells you what it finds.
#
# ### Exercise 1 (derive): the slope of the sigmoid
#
# The sigmoid squashes any number into the range from 0 to 1:
#
# $$
# y = \sigma(x) = \frac{1}{1 + e^{-x}}.
# $$
#
# Find $dy/dx$, and write it in terms of $y$ alone, as we did for $\tanh$. Where is it largest, and how large is it?
#
# <details><summary>Hint</summary>
#
# Write $y = (1 + e^{-x})^{-1}$ and use the chain rule. Then work out $1 - y$ as a single fraction, and look for it in
# your result.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The outer function is the power $-1$, and the inner one, $1 + e^{-x}$, has the derivative $-e^{-x}$:
#
# $$
# \frac{dy}{dx} = -(1 + e^{-x})^{-2} \cdot (-e^{-x})
# = \frac{1}{1 + e^{-x}} \cdot \frac{e^{-x}}{1 + e^{-x}} = y\,(1 - y).
# $$
#
# This parabola in $y$ peaks at $y = 1/2$, which is $x = 0$, with the value $1/4$. So a gradient that passes back
# through a sigmoid comes out at least four times smaller.

# %% [markdown]
# ### Exercise 2 (write): the sigmoid's backward function
#
# Turn your result into code. This function is given the *output* `y`, which the forward pass has already computed, and
# the upstream gradient `dy`. It returns `dx`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# It has the form of the last line of `tanh_backward`: the upstream gradient times the local slope. You need no `exp`.
#
# </details>


# %%
def sigmoid_backward(y, dy):
    # BEGIN SOLUTION
    return dy * y * (1 - y)
    # END SOLUTION


lessons.check("sigmoid_backward", sigmoid_backward)

# %% [markdown]
# ### Exercise 3 (write): check a million derivatives with two calls
#
# Instead of nudging one element at a time, nudge them all at once, along a direction `d` of the same shape as `x`. The
# slope of $f$ along $d$ is $\sum_i d_i \, \partial f / \partial x_i$. If $d$ is random, a wrong gradient will almost
# surely give a wrong sum, so one number tests the whole array. This is how `nn.gradcheck(..., directions=k)` can check
# a whole model.
#
# Measure that slope with a central difference of step `eps`. The function `f` takes an array and returns one number.
# Take `d` as it comes, without scaling it to length 1.
#
# <details><summary>Hint</summary>
#
# $g(t) = f(x + t\,d)$ is a function of one number, and you want its slope at $t = 0$. You need no loop.
#
# </details>


# %%
def slope_along(f, x, d, eps):
    # BEGIN SOLUTION
    return (f(x + eps * d) - f(x - eps * d)) / (2 * eps)
    # END SOLUTION


lessons.check("slope_along", slope_along)

# %% [markdown]
# ### Exercise 4 (try and explain): a right answer that fails
#
# The function $\mathrm{relu}(x) = \max(x, 0)$ has slope 1 to the right of 0 and slope 0 to the left, so the backward
# function below is right. Run the check with the middle element of `points` set to `1e-3`, then `1e-7`, then `0.0`.
# When does it fail, and what slope does it measure then? What should you do if this happens in a real network?
#
# <details><summary>Hint</summary>
#
# Sketch relu near 0, and mark the two points that the central difference uses. The step is $10^{-6}$.
#
# </details>


# %%
def relu(x):
    return np.maximum(x, 0)


def relu_backward(x, dy):
    return dy * (x > 0)


points = np.array([-1.0, 0.5, 2.0])
gradient_check(relu, relu_backward, points, u[:3])

# %% tags=["solution"]
for middle in [1e-3, 1e-7, 0.0]:
    print(f"at {middle:g} the measured slope is {central(relu, middle, 1e-6):.2f}:", end=" ")
    gradient_check(relu, relu_backward, np.array([-1.0, middle, 2.0]), u[:3])

# %% [markdown] tags=["solution"]
# **Solution.** It passes at $10^{-3}$, and fails at $10^{-7}$ and at 0. Whenever $|x|$ is less than the step, the two
# points lie on either side of the corner, and the check measures a blend of the two slopes:
# $(x + \varepsilon) / 2\varepsilon$, which is 0.55 at $10^{-7}$ and 0.5 at 0. Taylor's series, on which the check
# rests, does not hold across a corner. At 0 itself there is no derivative, and taking it to be 0 is a convention.
#
# In a real network, try again with other random inputs. A corner is hit by bad luck and the failure goes away, whereas
# a wrong formula fails every time.
