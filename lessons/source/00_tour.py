# %% [markdown]
# # 0. A tour
#
# **You need:** Python and a little NumPy. **Time:** about 15 minutes.
#
# In this course you build the software that trains neural networks, and you *derive* every formula in it: you find the
# formula yourself, step by step. This first lesson only shows where the course goes. You use a trained network, and
# then you train a small one. You do not need to understand every line yet.

# %%
import matplotlib.pyplot as plt
import numpy as np

import nn
from lessons import draw, interactive
from lessons.diagrams import network, transformer
from models import fabir

# %% [markdown]
# ## Ask a question
#
# FABIR is a program that reads a short text, the *passage*, and finds the answer to a question in it. Nobody gave it
# any rules of English. It learned from 87,000 questions with their answers.
#
# Run the next cell. Then **put in your own passage and question**, in English, and run it again. The answer must be
# some words of the passage.

# %%
passage = (
    "The lighthouse was built in 1874 by Mary Okoye. A storm broke its lamp in 1902. "
    "Today it is a museum, and about 9,000 people visit it every year."
)
question = "What broke the lamp?"

reader = fabir.load("pretrained")
found = reader.ask(question, passage)
print(f"{found.answer}  (probability {found.probability:.0%})")

# %% [markdown]
# The probability says how sure the program is. Try to make it fail. What does it do when the passage has no answer?
#
# ## Look at its attention
#
# To find the answer, FABIR compares each word of the question with each word of the passage. Each pair gets a number
# that says how much the two words matter to each other. This method is called *attention*. It is also the central part
# of today's chat programs.
#
# Choose a word of the question below. A word of the passage with a stronger colour behind it has a larger number. FABIR
# makes this comparison several times, one after another, so also compare the first time with the last.

# %% tags=["figure"]
interactive.reader_attention(reader, question, passage)

# %% [markdown]
# ## What is a neural network?
#
# FABIR is a *neural network*: a long calculation made of many small parts of the same kind. One part is a *neuron*. A
# neuron multiplies each of its inputs by a number, and adds the results and one more number, the *bias*. Then it
# applies a simple function that is not a straight line, the *activation function*.

# %% tags=["figure"]
network.neuron()
draw.show(
    "One neuron. Three inputs are multiplied by three weights. The products and a bias"
    " are added, and an activation function gives the output."
)

# %% [markdown]
# The numbers that multiply the inputs are the *weights*. (The biases are often counted as weights too.) Neurons that
# read the same inputs form a *layer*. The outputs of one layer are the inputs of the next.

# %% tags=["figure"]
network.network([2, 4, 4, 3])
draw.show(
    "A network with two inputs, two layers of four neurons and three outputs. Each line"
    " between two circles is one weight."
)

# %% [markdown]
# The weights decide what the network computes. FABIR has 1.4 million of them, so nobody can choose them by hand.
# A program finds them from examples. That is called *training*.
#
# ## Train a network
#
# Here is a small task. Each point lies on one of three spirals. The network gets the two coordinates of a point, and
# must say which spiral it is on. An *example* is one point together with the right answer, its *label* or *target*.


# %%
def spirals(count, rng):
    labels, radius = rng.integers(0, 3, count), rng.uniform(0.2, 2, count)
    angle = 2 * np.pi * labels / 3 + 4 * radius + rng.normal(0, 0.25, count)
    return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1), labels


# %% [markdown]
# The network has three outputs, one for each spiral. The largest output is its answer. At first its weights are random,
# so most of its answers are wrong. Training repeats four actions:
#
# 1. Take a few examples. They are called a *batch*.
# 2. Compute the *loss*: one number that says how wrong the network is on this batch. A smaller loss is better.
# 3. Compute the *gradient*: the derivative of the loss with respect to each weight. It says how the loss changes when
#    that weight grows a little.
# 4. Change each weight a little, in the direction that makes the loss smaller.
#
# One round of these four actions is a *step*. The next cell makes 6,000 steps, which takes about ten seconds.

# %%
nn.manual_seed(0)  # the same random weights every time
rng = np.random.default_rng(0)
model = nn.Sequential(
    nn.Linear(2, 64),  # a layer of 64 neurons, with 2 inputs each
    nn.ReLU(),  # their activation function: max(x, 0)
    nn.Linear(64, 64),
    nn.ReLU(),
    nn.Linear(64, 3),
)
optimiser = nn.Adam(model.parameters(), lr=0.001)  # the rule that changes the weights

plane = np.stack(np.meshgrid(*[np.linspace(-2.2, 2.2, 150)] * 2), axis=-1)
losses, answers_at = [], {}
for step in range(6001):
    if step in (0, 200, 6000):  # for the picture: its answer at every point
        answers_at[step] = model(nn.Tensor(plane)).argmax(-1)
    points, labels = spirals(128, rng)  # 1. a batch
    loss = nn.cross_entropy(model(nn.Tensor(points)), labels)  # 2. the loss
    optimiser.zero_grad()
    loss.backward()  # 3. the gradient
    optimiser.step()  # 4. change the weights
    losses.append(loss.item())

new_points, new_labels = spirals(1000, rng)
right = model(nn.Tensor(new_points)).argmax(-1) == new_labels
print(f"It is right on {right.mean():.0%} of 1,000 points that it has never seen.")

# %% tags=["figure"]
figure, axes = plt.subplot_mosaic("abc;lll", figsize=(7.5, 4.6), height_ratios=[3, 2])
colours = np.array([draw.BLUE, draw.ORANGE, draw.GREEN])
for name, (when, answers) in zip("abc", answers_at.items()):
    axes[name].contourf(
        *plane.T, answers.T, [-1, 0.5, 1.5, 3], colors=colours, alpha=0.25
    )
    axes[name].scatter(*new_points[:400].T, s=5, c=colours[new_labels[:400]])
    axes[name].set(title=f"after {when:,} steps", aspect=1, xticks=[], yticks=[])
axes["l"].plot(losses, linewidth=0.6, color=draw.GREY)
axes["l"].set(xlabel="step", ylabel="loss of the batch")
draw.show(
    "Three spirals of points, on a background that shows the network's answer. At first"
    " the background is unrelated to the spirals. After 6,000 steps it follows them."
    " Below, the loss falls from 1.1 to almost 0."
)

# %% [markdown]
# The colour of a point is its label. The colour of the background is the network's answer at that place. As the loss
# falls, the answers begin to follow the spirals.
#
# **Try it.** Change every `64` to `4`, and run both cells again. Can such a small network follow the spirals?
#
# FABIR was trained with the same four actions, and so is the network inside every chat program.
#
# One line did the hardest work: `loss.backward()`. It found the derivatives for all 4,547 weights at once. The software
# that does this is an *automatic differentiation engine*, or just the *engine*. Ours is called `nn`. It is written with
# NumPy, and you can read all of it.
#
# ## The map of the course

# %% tags=["figure"]
transformer.course_map()
draw.show(
    "The tour leads to the engine: lessons 1 to 10, with lesson 18 after 7 and lesson"
    " 19 after 9. From there, one arrow leads to two papers, lessons 11 to 15, and"
    " another to the Transformer, lessons 16, 20 and 17."
)

# %% [markdown]
# **First, the engine.** Lessons 1 to 10 derive it, piece by piece. You also write an engine of your own, in the file
# `my_engine.py` beside this notebook. After each of lessons 2 to 10 you add one piece, and a check tells you whether it
# is right. After lesson 6, your engine can train a network on spirals like these.
#
# Two more lessons belong to this part. Lesson 18 comes after lesson 7, and teaches you to find mistakes in a network.
# Lesson 19 comes after lesson 9, and is about the *GPU*, the processor on which large networks are trained. You do not
# need to have one. The link "Next" in each lesson follows this order.
#
# Then choose one of two groups of lessons. You can take both, in either order.
#
# - **Two papers.** A *paper* is a research article. Lessons 11 to 15 build two published networks: the Attention Team,
#   which answers questions about reviews and pictures, and FABIR, which you have just used.
# - **The Transformer.** This is the kind of network that chat programs use. In lesson 16 you train one that writes
#   text. In lesson 20 you teach it a new task. In lesson 17 you run a real one, GPT-2, on our engine.
#
# Each lesson ends with exercises. Each exercise has a hint, and a solution that you can ask for. Now go to lesson 1.
