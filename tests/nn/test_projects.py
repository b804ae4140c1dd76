"""Four first projects, as a student would write them: each in 40 lines or fewer, with nothing but nn and NumPy."""

import inspect

import numpy as np

import nn


def test_a_regression():
    nn.manual_seed(0)
    rng = np.random.default_rng(0)
    x = nn.Tensor(rng.uniform(-3, 3, (200, 1)), dtype=np.float32)
    y = nn.sin(x) + rng.normal(0, 0.1, x.shape)
    model = nn.Sequential(nn.Linear(1, 16), nn.tanh, nn.Linear(16, 1))
    for _ in range(600):
        model.zero_grad()
        nn.mse_loss(model(x[:150]), y[:150]).backward()
        with nn.no_grad():
            for p in model.parameters():
                p -= 0.1 * p.grad
    assert nn.mse_loss(model(x[150:]), y[150:]) < 0.04  # the noise alone gives 0.01, and a straight line 0.17


def test_a_cnn_for_digits(tmp_path):
    nn.manual_seed(0)
    rng = np.random.default_rng(0)
    font = "75557 26227 71747 71717 55711 74717 74757 71111 75757 75717"  # five rows of three bits for each digit
    glyphs = np.array([[[int(row) >> bit & 1 for bit in (2, 1, 0)] for row in digit] for digit in font.split()])
    labels, images = rng.integers(10, size=1000), rng.normal(3, 0.1, (1000, 1, 8, 8)).astype(np.float32)
    for image, label, top, left in zip(images, labels, rng.integers(4, size=1000), rng.integers(6, size=1000)):
        image[0, top : top + 5, left : left + 3] += glyphs[label]
    model, fresh = (
        nn.Sequential(
            *(nn.Conv2d(1, 16, 3, padding="same"), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(6)),
            *(nn.Flatten(), nn.Linear(32, 10)),
        )
        for _ in range(2)
    )
    optimiser = nn.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for step, batch in enumerate(rng.integers(800, size=(160, 32))):
        optimiser.lr = 0.05 * (1 - step / 160)
        optimiser.zero_grad()
        nn.cross_entropy(model(nn.Tensor(images[batch])), labels[batch]).backward()
        optimiser.step()
    nn.save(model.state_dict(), tmp_path / "digits.safetensors")
    fresh.load_state_dict(nn.load(tmp_path / "digits.safetensors"))
    before, after = (network.eval()(nn.Tensor(images[800:])) for network in (model, fresh))
    assert (before.argmax(1) == labels[800:]).mean() > 0.9
    assert (before == after.data).all()


def test_a_small_gpt():
    class GPT(nn.Module):
        def __init__(self, letters, context, d):
            self.words, self.places = nn.Embedding(letters, d, std=0.1), nn.Parameter(np.zeros((context, d), "f"))
            self.norm, self.qkv, self.out = nn.LayerNorm(d), nn.Linear(d, 3 * d), nn.Linear(d, d)
            self.mlp = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 2 * d), nn.GELU(), nn.Linear(2 * d, d))

        def forward(self, ids):
            batch, time = ids.shape
            x = self.words(ids) + self.places[:time]
            q, k, v = self.qkv(self.norm(x)).reshape(batch, time, 3, 2, -1).permute(2, 0, 3, 1, 4)  # two heads
            x += self.out(nn.attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
            x += self.mlp(x)
            return x @ self.words.weight.T

    nn.manual_seed(0)
    text = "the quick brown fox jumps over the lazy dog. "
    letters, ids = np.unique(list(text * 2), return_inverse=True)
    model = GPT(len(letters), context=8, d=32)
    optimiser = nn.AdamW(model.parameters(), lr=0.01)
    windows = ids[np.arange(len(text))[:, None] + np.arange(9)]
    for _ in range(120):
        optimiser.zero_grad()
        nn.cross_entropy(model(windows[:, :-1]).reshape(-1, len(letters)), windows[:, 1:].ravel()).backward()
        nn.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
    written = list(ids[:5])
    with nn.no_grad():
        while len(written) < len(text):
            written.append(model(np.array([written[-8:]]))[0, -1].argmax())
    assert "".join(letters[written]) == text


def test_a_sequence_to_sequence_model():
    class Reverser(nn.Module):
        def __init__(self, words, d):
            self.words, self.encoder, self.decoder = nn.Embedding(words, d), nn.GRU(d, d), nn.GRU(d, d)
            self.output = nn.Linear(2 * d, words)

        def forward(self, source, lengths, written):
            memory = self.encoder(self.words(source), lengths)
            states = self.decoder(self.words(written), h0=memory[np.arange(len(source)), lengths - 1])
            context = nn.attention(states, memory, memory, mask=source[:, None] != 0)
            return self.output(nn.concatenate([states, context], axis=-1))

    nn.manual_seed(0)
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 6, size=2100)
    is_word = np.arange(5) < lengths[:, None]
    source = rng.integers(1, 8, size=is_word.shape) * is_word  # 0 is padding, and also starts the answer
    target = np.take_along_axis(source, lengths[:, None] - 1 - np.arange(5), axis=1) * is_word
    shifted = np.pad(target[:, :-1], ((0, 0), (1, 0)))
    model = Reverser(words=8, d=24)
    optimiser = nn.Adam(model.parameters(), lr=0.015)
    for batch in rng.integers(2000, size=(600, 32)):
        logits = model(source[batch], lengths[batch], shifted[batch])
        optimiser.zero_grad()
        nn.cross_entropy(logits.reshape(-1, 8), target[batch].ravel(), ignore_index=0).backward()
        optimiser.step()
        optimiser.lr *= 0.997
    written = np.zeros((100, 1), int)
    with nn.no_grad():
        for _ in range(5):
            written = np.column_stack([written, model(source[2000:], lengths[2000:], written)[:, -1].argmax(-1)])
    assert (written[:, 1:] * is_word[2000:] == target[2000:]).all(1).mean() > 0.8


def test_each_project_is_short():
    projects = test_a_regression, test_a_cnn_for_digits, test_a_small_gpt, test_a_sequence_to_sequence_model
    assert max(len(inspect.getsource(project).splitlines()) for project in projects) <= 40
