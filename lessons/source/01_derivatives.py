# %% [markdown]
# # 1. Derivatives, and the gradient check
#
# **You need:** Python, NumPy basics and the chain rule. **Time:** about 75 minutes.
#
# A program that learns from examples uses derivatives to improve itself. In this course you will find all those
# derivatives by hand. But a wrong derivative causes no error message. The program only learns badly, and nothing tells
# you why. So this lesson answers one question:
#
# **How can you know that a derivative is right?**
#
# The first cell imports what we need. `nn` and `lessons` are the packages of this course.

# %%
import matplotlib.pyplot as plt
import numpy as np

import lessons
import nn
from lessons import draw
from lessons.diagrams.backward import forward_and_backward

rng = np.random.default_rng(0)  # a generator of random numbers
np.set_printoptions(precision=4, suppress=True)

# %% [markdown]
# ## Why learning needs derivatives
#
# Suppose that 2 kg of apples cost 3 euros, and we want a program to learn the price of any amount.
#
# - An *example* is an input together with its right answer. The right answer is called the *target*. Our one example
#   has the input 2 and the target 3.
# - A *model* is a function that computes an answer from an input. Its answer is called the *prediction*. Our model
#   multiplies the input by a number $w$, so its prediction is $2w$.
# - A *weight* is a number inside a model that we are free to change. Our model has one weight, $w$.
# - The *loss*, $L$, is one number that says how wrong the prediction is. We use the square of the difference between
#   the prediction and the target, $L = (2w - 3)^2$.
# - *Training* means changing the weights, in many small steps, to make the loss smaller.
#
# The picture shows the loss for each value of the weight.

# %% tags=["figure"]
weights = np.linspace(0, 3, 100)
plt.plot(weights, (2 * weights - 3) ** 2)
plt.plot([0.1, 0.9], [7.2, 0.8], "--", color=draw.GREY)
plt.plot([0.5, 1.5], [4, 0], "o", color=draw.RED)
arrow = {"arrowstyle": "->", "color": draw.GREY}
note = "At $w = 0.5$ the derivative is $-8$.\nA larger $w$ gives a smaller loss."
plt.annotate(note, (0.53, 4.1), (0.85, 6.5), arrowprops=arrow)
plt.annotate("the best weight", (1.5, 0.2), (1.5, 2.3), ha="center", arrowprops=arrow)
plt.xlabel("weight $w$")
plt.ylabel("loss $L$")
draw.show(
    "The loss against the weight is a parabola with its lowest point at w = 1.5. "
    "At w = 0.5 the tangent goes down to the right, towards that point."
)

# %% [markdown]
# By the chain rule, the derivative of the loss is $4\,(2w - 3)$. At $w = 0.5$ it is $-8$. It is negative, so we should
# increase $w$. **The derivative tells us in which direction to change a weight.**
#
# With one weight, we could simply look at the picture. But a *neural network*, or just *network*, is a model that is
# built from many simple functions, and it can have millions of weights. We cannot draw its loss. We can still compute a
# derivative for each weight, and that is how every network in this course is trained.
#
# ## Measuring a derivative
#
# In the plot of a function $f$, the derivative $f'(x)$ is the slope of the *tangent*: the straight line that touches
# the curve at $x$. We can measure it without calculus. Take two points of the curve that are close together, and find
# the slope of the line through them. This measurement is called a *finite difference*.
#
# There are two common ways to choose the points. Both use a small *step* $\varepsilon$ (the Greek letter epsilon,
# `eps` in code). It is a distance, and not a step of training. The picture shows them on a part of the function
# $\tanh$, the *hyperbolic tangent*. (This is only its name: it is not a tangent line.) Networks use this function
# often. Its whole curve has the shape of an S, and stays between $-1$ and 1.

# %% tags=["figure"]
grid = np.linspace(-0.2, 1.6, 100)
tangent = np.tanh(0.7) + (grid - 0.7) / np.cosh(0.7) ** 2
pairs = {
    r"one-sided: $x$ and $x + \varepsilon$": [0.7, 1.3],
    r"central: $x - \varepsilon$ and $x + \varepsilon$": [0.1, 1.3],
}

fig, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True)
for ax, (title, ends) in zip(axes, pairs.items()):
    ax.plot(grid, np.tanh(grid), label="tanh")
    ax.plot(grid, tangent, "--", color=draw.GREY, label="tangent at $x = 0.7$")
    ax.plot(ends, np.tanh(ends), "o-", label="line through two points")
    ax.set(title=title, xlabel="$x$")
axes[0].set_ylabel("$f(x)$")
axes[0].legend()
draw.show(
    "Two plots of tanh with its tangent at 0.7. The line of the one-sided difference "
    "is flatter than the tangent. The line of the central one is almost parallel to it."
)

# %% [markdown]
# The step in the picture is 0.6, which is large enough to see. The one-sided line is clearly too flat. The central line
# is almost parallel to the tangent. The slope of each line is the change in $f$ divided by the change in $x$:
#
# $$
# \begin{aligned}
# \text{one-sided difference} &= \frac{f(x + \varepsilon) - f(x)}{\varepsilon} \\
# \text{central difference} &= \frac{f(x + \varepsilon) - f(x - \varepsilon)}{2\varepsilon}
# \end{aligned}
# $$
#
# ## A derivative to test
#
# Now we find the derivative of $\tanh$ by hand, so that we have something to test. By definition, $\tanh$ is a
# fraction. We call its numerator (the top) $s$, and its denominator (the bottom) $c$:
#
# $$
# \begin{aligned}
# s &= e^x - e^{-x} \\
# c &= e^x + e^{-x} \\
# y &= \tanh x = s / c
# \end{aligned}
# $$
#
# The derivative of $e^x$ is $e^x$, and the derivative of $e^{-x}$ is $-e^{-x}$. So $s' = c$ and $c' = s$. The first
# line below is the *quotient rule*, which gives the derivative of any fraction:
#
# $$
# \begin{aligned}
# \frac{dy}{dx} &= \frac{s'c - s\,c'}{c^2} \\
# &= \frac{c^2 - s^2}{c^2} \\
# &= 1 - (s / c)^2 \\
# &= 1 - y^2
# \end{aligned}
# $$
#
# We compare this formula with both measurements, at $x = 0.7$ and with a step of 0.001. Python writes
# $10^{-3}$ as `1e-3`.


# %%
def one_sided(f, x, eps):
    return (f(x + eps) - f(x)) / eps


def central(f, x, eps):
    return (f(x + eps) - f(x - eps)) / (2 * eps)


by_hand = 1 - np.tanh(0.7) ** 2
print(f"by hand    {by_hand:.8f}")
print(f"one-sided  {one_sided(np.tanh, 0.7, 1e-3):.8f}")
print(f"central    {central(np.tanh, 0.7, 1e-3):.8f}")

# %% [markdown]
# The formula agrees with both. But the one-sided difference is wrong in the fourth decimal place, and the central
# difference only in the eighth. Why is the central difference so much better?
#
# The *Taylor series* gives the values of a function near $x$ from its derivatives at $x$. Here $f'$, $f''$ and $f'''$
# are the first, second and third derivatives at $x$. We write the series for a step to each side:
#
# $$
# \begin{aligned}
# f(x + \varepsilon) &= f(x) + \varepsilon f' + \tfrac12 \varepsilon^2 f'' + \tfrac16 \varepsilon^3 f''' + \dots \\
# f(x - \varepsilon) &= f(x) - \varepsilon f' + \tfrac12 \varepsilon^2 f'' - \tfrac16 \varepsilon^3 f''' + \dots
# \end{aligned}
# $$
#
# For the one-sided difference, subtract $f(x)$ from the first line, and divide by $\varepsilon$. For the central
# difference, subtract the second line from the first line, and divide by $2\varepsilon$. In that subtraction the terms
# with $f''$ *cancel*: together they give 0. The results are:
#
# $$
# \begin{aligned}
# \text{one-sided difference} &= f' + \tfrac12 \varepsilon f'' + \dots \\
# \text{central difference} &= f' + \tfrac16 \varepsilon^2 f''' + \dots
# \end{aligned}
# $$
#
# Everything after $f'$ is error. The one-sided error is proportional to $\varepsilon$, which was 0.001. The central
# error is proportional to $\varepsilon^2$, which was only 0.000001.
#
# ## How small should the step be?
#
# The Taylor series says that a smaller step gives a smaller error. The next cell tests this, with steps from $10^{-15}$
# to $10^{-1}$. It also tries two of NumPy's types of number: a *float64* keeps about 16 digits, and a *float32* keeps
# about 7. Both axes of the plot have a *log scale*: equal distances on an axis mean equal factors, such as 10 times
# larger.
#
# **Predict, then run:** which step gives the smallest error?

# %% tags=["predict"]
steps = np.logspace(-15, -1, 57)
for name, difference, dtype in [
    ("one-sided, float64", one_sided, np.float64),
    ("central, float64", central, np.float64),
    ("central, float32", central, np.float32),
]:
    estimates = difference(np.tanh, dtype(0.7), steps.astype(dtype))
    plt.loglog(steps, np.abs(estimates - by_hand), ".-", label=name)
plt.xlabel(r"step $\varepsilon$")
plt.ylabel("error of the measurement")
plt.legend()
draw.show("The error of three finite differences against the step, on log scales.")

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# Each curve has the shape of a V, so the smallest step is not the best. Read the plot from right to left. At first the
# error falls, as the Taylor series says. A step that is 10 times smaller makes the one-sided error 10 times smaller,
# and the central error 100 times smaller. But then the error rises again.
#
# The cause is *rounding error*. A float64 keeps about 16 digits, so each value of $f$ is wrong by a tiny amount
# $r \approx 10^{-16}$. (The sign $\approx$ means "is approximately".) When we subtract two almost equal values, their
# first digits cancel, but their rounding errors do not. Then we divide by the tiny step, which makes those errors
# large. So the central difference has two errors:
#
# $$
# \text{error} \approx \underbrace{\varepsilon^2}_{\text{Taylor}} + \underbrace{r / \varepsilon}_{\text{rounding}}
# $$
#
# A smaller step reduces the first error and increases the second. Their sum is smallest near the step where they are
# equal, which is where $\varepsilon^3 \approx r$.
#
# - In float64, the best step is between $10^{-6}$ and $10^{-5}$, and the error is then below $10^{-10}$.
# - In float32, $r \approx 10^{-7}$ and the best step is near $10^{-2}$. For steps below about $10^{-8}$, the sum
#   $x + \varepsilon$ is rounded to $x$, so the measured derivative is 0.
#
# Networks are trained in float32, because it is faster. But **to check a derivative, use float64, the central
# difference, and a step near $10^{-6}$.**
#
# </details>
#
# ## From one number to an array
#
# A network has many weights, and keeps them in arrays. So let $x$ now be an array, with the elements $x_0, x_1, \dots$,
# and let the loss $L$ depend on all of them.
#
# Change only the element $x_i$, and keep all the others fixed. The derivative of $L$ that you get is a *partial
# derivative*. It is written $\partial L / \partial x_i$, and read as "the derivative of $L$ with respect to $x_i$". The
# array of all these partial derivatives is the *gradient*, $\partial L / \partial x$. It has the same shape as $x$.
#
# For example, if $L = x_0^2 + 5 x_1$, the gradient is $(2 x_0, \, 5)$. To measure a gradient, we take one central
# difference for each element. (In the last line, `lambda x: ...` is Python's short way to write a function of `x`.)


# %%
def numeric_gradient(loss, x, eps=1e-6):
    dx = np.zeros(x.shape)
    for i in np.ndindex(x.shape):  # every index of x
        step = np.zeros(x.shape)
        step[i] = eps  # change only element i
        dx[i] = (loss(x + step) - loss(x - step)) / (2 * eps)
    return dx


numeric_gradient(lambda x: x[0] ** 2 + 5 * x[1], np.array([3.0, 1.0]))

# %% [markdown]
# In all the code of this course, **`dx` means $\partial L / \partial x$**, the gradient of the loss with respect to
# `x`. In the same way, `dy` means $\partial L / \partial y$. A shorter name for `dx` is "the gradient of `x`". These
# are names of arrays. They are not the two halves of the symbol $dy/dx$.
#
# ## The backward function
#
# A network computes its loss with many small operations, one after another. We want to work on one operation at a time,
# without knowing the others. So we give each operation two functions:
#
# - The *forward function* computes the output $y$ from the input $x$.
# - The *backward function* receives `dy` from the later operations, and computes `dx`. The gradient that it receives is
#   called the *upstream gradient*.

# %% tags=["figure"]
forward_and_backward()
draw.show(
    "In the top row, values go right: from x through the forward function to y, and on "
    "to the loss. In the bottom row, gradients go left: dy enters the backward "
    "function, and dx comes out."
)

# %% [markdown]
# Suppose that the operation applies $\tanh$ to each element, so $y_i = \tanh x_i$. Then $x_i$ changes the loss only
# through $y_i$, and the chain rule gives
#
# $$
# \begin{aligned}
# \frac{\partial L}{\partial x_i} &= \frac{\partial L}{\partial y_i} \, \frac{dy_i}{dx_i} \\
# &= \frac{\partial L}{\partial y_i} \, (1 - y_i^2)
# \end{aligned}
# $$
#
# The factor $1 - y_i^2$ is the derivative of this one operation. We call it the *local derivative*. So the backward
# function multiplies **the upstream gradient by the local derivative**.


# %%
def tanh_backward(x, dy):
    y = np.tanh(x)
    return dy * (1 - y * y)


# %% [markdown]
# ## The gradient check
#
# To test a backward function we need a loss, and any loss is enough for a test. We choose an array $u$ of random
# numbers, multiply each output by its own random number, and add the results. The sign $\sum_i$ means "the sum over all
# values of $i$". For this loss, the upstream gradient is simply $u$:
#
# $$
# \begin{aligned}
# L &= \sum_i u_i \, y_i \\
# \frac{\partial L}{\partial y_i} &= u_i
# \end{aligned}
# $$
#
# Now we have two separate ways to find $\partial L / \partial x$:
#
# 1. Measure it with `numeric_gradient`, which uses only the forward function.
# 2. Call the backward function with `dy = u`.
#
# The *gradient check* compares the two results.


# %%
def gradient_check(forward, backward, x, u):
    measured = numeric_gradient(lambda x: np.sum(u * forward(x)), x)
    claimed = backward(x, u)
    agree = np.allclose(claimed, measured, rtol=1e-5, atol=1e-7)
    largest = np.abs(claimed - measured).max()
    print("passed" if agree else "FAILED", f"  largest difference {largest:.0e}")


x, u = rng.standard_normal((2, 5))  # two arrays of five random numbers
gradient_check(np.tanh, tanh_backward, x, u)

# %% [markdown]
# A measurement is never exact, so `np.allclose` accepts a difference of up to $10^{-7} + 10^{-5}\,|\text{measured}|$.
# The two bars mean the absolute value, `abs` in Python. The second term allows a larger difference for a larger
# gradient. The first term is for a true gradient of 0, where we measure only rounding error.
#
# A check is useful only if it fails for wrong code. So we try a backward function with a small mistake: it has `x`
# where `y` should be.


# %%
def uses_x_for_y(x, dy):
    return dy * (1 - x * x)


gradient_check(np.tanh, uses_x_for_y, x, u)

# %% [markdown]
# The difference is now about $10^9$ times larger than before. This is typical, so it is usually easy to see whether a
# backward function is right or wrong.
#
# ## Why the check uses random numbers
#
# Simple numbers, such as 0 and 1, would be easier to read than random ones. The next cell tries them on three backward
# functions that are all wrong. The third one belongs to the function `fractions`, which divides each element by the sum
# of all the elements.
#
# **Predict, then run:** how many of the three mistakes does the check find?


# %%
def forgets_dy(x, dy):
    return 1 - np.tanh(x) ** 2


def fractions(x):
    return x / x.sum()


def returns_zeros(x, dy):
    return np.zeros(x.shape)


zeros, ones, positive = np.zeros(5), np.ones(5), rng.uniform(1, 2, 5)

# %% tags=["predict"]
gradient_check(np.tanh, uses_x_for_y, x=zeros, u=u)
gradient_check(np.tanh, forgets_dy, x=x, u=ones)
gradient_check(fractions, returns_zeros, x=positive, u=ones)

# %% [markdown]
# <details><summary>After you have run it</summary>
#
# It finds none of them. All three wrong functions pass.
#
# 1. At $x = 0$, $y$ is also 0. So using `x` in place of `y` changes nothing.
# 2. With $u = 1$, the missing factor `dy` is 1. So leaving it out changes nothing.
# 3. With $u = 1$, the loss is the sum of the fractions, which is 1 for every $x$. So its gradient really is 0.
#
# Simple numbers can hide a mistake. With random numbers, that is extremely unlikely.
#
# </details>
#
# Here are the same three functions with random numbers for both $x$ and $u$.

# %%
gradient_check(np.tanh, uses_x_for_y, x, u)
gradient_check(np.tanh, forgets_dy, x, u)
gradient_check(fractions, returns_zeros, positive, u)

# %% [markdown]
# The gradient check has one weakness. It shows that a backward function matches its forward function. It cannot show
# that the forward function is the one that you wanted. To test that, compare its output with a value that you found in
# another way.
#
# ## The same thing in `nn`
#
# An *engine* is a library that computes gradients automatically. The engine of this course is `nn`, and the next
# lessons explain how it works. Below is its real source code for $\tanh$. You need only these facts to read it:
#
# - A `Tensor` is the engine's type of array. `x.data` is the NumPy array inside it.
# - `xp` is another name for NumPy.
# - `record` stores the backward function, so that the engine can call it later.
# - `@takes_tensors` only checks the arguments, to give a clear message for a wrong one.
#
# Find our formula in the last line.

# %%
lessons.show(nn.tanh)

# %% [markdown]
# To use it, we put `x` into a `Tensor`. The argument `requires_grad=True` asks for its gradient. The call `backward(u)`
# runs the backward function with `dy = u`, and stores the result in `tensor.grad`.

# %%
tensor = nn.Tensor(x, requires_grad=True)
nn.tanh(tensor).backward(u)
print("ours:", tanh_backward(x, u))
print("nn's:", tensor.grad)
assert np.allclose(tensor.grad, tanh_backward(x, u))

# %% [markdown]
# The engine also has a gradient check, `nn.gradcheck`, which the later lessons use. It works like ours: float64,
# central differences, a step of $10^{-6}$ and a random $u$. It reports the element that was closest to failing.

# %%
nn.gradcheck(nn.tanh, nn.Tensor(x, requires_grad=True))

# %% [markdown]
# For a wrong backward function, it raises an error that says which element is wrong. (Here we give `nn.record` three
# things: the output, the inputs and our wrong backward function. Lesson 3 explains this.)


# %%
def wrong_tanh(x):
    return nn.record(np.tanh(x.data), (x,), lambda dy: (uses_x_for_y(x.data, dy),))


try:
    nn.gradcheck(wrong_tanh, nn.Tensor(x, requires_grad=True))
except AssertionError as error:
    print(error)

# %% [markdown]
# If we can measure gradients, why do we *derive* formulas for them, that is, find the formulas step by step? Because
# measuring is slow. `numeric_gradient` runs the forward function twice for each element. A network with a million
# weights would run two million times for one step of training. In lesson 2, one run forward and one run backward will
# give all the million derivatives.
#
# ## Exercises
#
# There are three kinds of exercise. In a *derive* exercise, you find a formula on paper. In a *try and explain*
# exercise, you run an experiment and explain its result. In a *write* exercise, you replace the line
# `raise NotImplementedError` with your own code, and run the cell. Then `lessons.check` tries your function on many
# inputs, and tells you what it finds.
#
# ### Exercise 1 (derive): the derivative of the sigmoid
#
# The *sigmoid* is a function that turns any number into a number between 0 and 1. Its symbol is $\sigma$, the Greek
# letter sigma:
#
# $$
# y = \sigma(x) = \frac{1}{1 + e^{-x}}
# $$
#
# Find $dy/dx$. Write it with $y$ only and without $x$, as we did for $\tanh$. At which $x$ is the derivative largest,
# and what is its value there?
#
# <details><summary>Hint</summary>
#
# Write $y = (1 + e^{-x})^{-1}$ and use the chain rule. Then write $1 - y$ as a single fraction, and look for that
# fraction in your result.
#
# </details>

# %% [markdown] tags=["solution"]
# **Solution.** The outer function is the power $-1$. The inner function is $1 + e^{-x}$, and its derivative is
# $-e^{-x}$. By the chain rule,
#
# $$
# \begin{aligned}
# \frac{dy}{dx} &= -(1 + e^{-x})^{-2} \cdot (-e^{-x}) \\
# &= \frac{1}{1 + e^{-x}} \cdot \frac{e^{-x}}{1 + e^{-x}} \\
# &= y\,(1 - y)
# \end{aligned}
# $$
#
# This is largest at $y = 1/2$, which is at $x = 0$. Its value there is $1/4$. So the backward function of a sigmoid
# makes a gradient at least four times smaller.

# %% [markdown]
# ### Exercise 2 (write): the backward function of the sigmoid
#
# Turn your result from exercise 1 into code. The function receives `y`, which is the **output** of the sigmoid, and the
# upstream gradient `dy`. They are arrays of the same shape, which can be any shape. Because of rounding, an element of
# `y` can be exactly 0 or 1. Return `dx`. Use NumPy only.
#
# <details><summary>Hint</summary>
#
# Look at the last line of `tanh_backward`: it is the upstream gradient times the local derivative. You do not need
# `np.exp`.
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
# `numeric_gradient` changes one element at a time. A faster check changes all the elements together. Choose a
# *direction* `v`, which is an array with the shape of `x`, and move from $x$ to $x + t\,v$ for a small number $t$. The
# derivative of $f(x + t\,v)$ with respect to $t$, at $t = 0$, is the *slope along* $v$. It is equal to
#
# $$
# \sum_i v_i \, \frac{\partial f}{\partial x_i}
# $$
#
# We can compute this sum from the gradient that we want to test, and compare it with a measured slope. If $v$ is
# random, a wrong gradient almost always gives a wrong sum. So one number tests the whole array. This is how
# `nn.gradcheck(..., directions=k)` checks a large model.
#
# Write the measurement: return the central difference in $t$, with the step `eps`. The function `f` takes an array and
# returns one number. Use `v` as it is, and do not divide it by anything.
#
# <details><summary>Hint</summary>
#
# $g(t) = f(x + t\,v)$ is a function of one number. You need its values at $t = \varepsilon$ and at $t = -\varepsilon$.
# You do not need a loop.
#
# </details>


# %%
def slope_along(f, x, v, eps):
    # BEGIN SOLUTION
    return (f(x + eps * v) - f(x - eps * v)) / (2 * eps)
    # END SOLUTION


lessons.check("slope_along", slope_along)

# %% [markdown]
# ### Exercise 4 (try and explain): a right answer that fails the check
#
# Many networks use the function $\mathrm{relu}(x) = \max(x, 0)$. Its name, *ReLU*, is short for "rectified linear
# unit". Its derivative is 1 for positive $x$ and 0 for negative $x$, so the backward function below is right.
#
# Run the cell with `middle` set to `1e-3`, then `1e-7`, and then `0.0`. When does the check fail? Which derivative does
# it measure then, and why? What should you do if this happens when you check a real network?
#
# <details><summary>Hint</summary>
#
# Draw ReLU near 0, and mark the two points that the central difference uses. The step is $10^{-6}$.
#
# </details>


# %%
def relu(x):
    return np.maximum(x, 0)


def relu_backward(x, dy):
    return dy * (x > 0)


def check_relu(middle):
    print(f"measured at {middle:g}: {central(relu, middle, 1e-6):.2f}", end="   ")
    gradient_check(relu, relu_backward, np.array([-1.0, middle, 2.0]), u[:3])


check_relu(middle=0.5)

# %% tags=["solution"]
for middle in [1e-3, 1e-7, 0.0]:
    check_relu(middle)

# %% [markdown] tags=["solution"]
# **Solution.** The check passes at $10^{-3}$, and fails at $10^{-7}$ and at 0. ReLU has a corner at 0. When $|x|$ is
# smaller than the step, the two points are on different sides of the corner. The check then measures
# $(x + \varepsilon) / (2\varepsilon)$, which is between the two derivatives: 0.55 at $10^{-7}$, and 0.5 at 0. The
# Taylor series, which the check depends on, is not valid across a corner. Exactly at 0 there is no derivative, and
# engines simply choose the value 0.
#
# In a real network, run the check again with other random inputs. If an input was near a corner by chance, the failure
# disappears. A wrong formula fails every time.
