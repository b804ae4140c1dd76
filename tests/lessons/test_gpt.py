"""The GPT of lessons 16 and 17. The `transformers` library is the oracle for GPT-2."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import nn
from data.errors import InputError
from lessons.examples import gpt, gpt2
from lessons.gpt import bpe, checkpoint
from lessons.gpt.cache import KVCache
from lessons.gpt.text import bigram_bits, course_prose, encode_and_split
from lessons.gpt.tiled import tiled_attention
from lessons.publish.links import sources
from lessons.publish.notebooks import read

IDS = np.random.default_rng(0).integers(0, 7, (2, 6))


@pytest.fixture
def model():
    nn.manual_seed(0)
    return gpt.GPT(vocabulary=7, context=6, width=8, heads=2, layers=2).double()


def test_a_token_changes_no_earlier_logits_and_every_later_one(model):
    other = IDS.copy()
    other[:, 3] = (other[:, 3] + 1) % 7
    moved = np.abs(model(IDS).data - model(other).data).max(axis=(0, 2)) > 1e-12
    assert moved.tolist() == [False] * 3 + [True] * 3


def test_the_loss_scores_each_next_token(model):
    text = IDS.ravel()
    each = [nn.log_softmax(model(text[None, 2:end])).data[0, -1, text[end]] for end in range(3, 9)]
    assert gpt.next_token_loss(model, text, np.array([2])).item() == pytest.approx(-np.mean(each))


def test_the_gradients_of_the_whole_model_with_its_tied_weights(model):
    weights = model.tokens.weight, model.positions.weight, model.blocks[0].qkv.bias, model.blocks[1].norm_2.weight
    assert nn.gradcheck(lambda *_: gpt.next_token_loss(model, IDS.ravel(), np.array([0, 4])), *weights)


@pytest.mark.parametrize("pieces", [[6], [1] * 6, [2, 3, 1]])
def test_the_cache_gives_the_logits_of_recomputation(model, pieces):
    cache, whole = KVCache(model), model(IDS[:1]).data[0]
    for end, size in zip(np.cumsum(pieces), pieces):
        np.testing.assert_allclose(cache.read(IDS[0, end - size : end].tolist()), whole[end - 1], atol=1e-12)


def test_sampling():
    rng, logits = np.random.default_rng(0), np.log(np.array([0.1, 0.6, 0.3], np.float32))
    assert {gpt.sample(logits, temperature, 3, rng) for temperature in (0, 1e-300, 1e-3)} == {1}
    for temperature, top_k, wanted in [(1, 9, [0.1, 0.6, 0.3]), (0.5, 2, [0, 0.8, 0.2])]:
        drawn = [gpt.sample(logits, temperature, top_k, rng) for _ in range(2000)]
        np.testing.assert_allclose(np.bincount(drawn) / 2000, wanted, atol=0.03)


@pytest.mark.parametrize("tile", [1, 3, 7, 50])
@pytest.mark.parametrize("scale", [1, 1000])
def test_tiled_attention_is_attention(tile, scale):
    Q, K, V = (np.random.default_rng(0).standard_normal(shape) for shape in [(5, 4), (7, 4), (7, 2)])
    Y, log_sum = tiled_attention(scale * Q, K, V, tile)
    np.testing.assert_allclose(Y, nn.attention(*map(nn.Tensor, (scale * Q, K, V))).data, atol=1e-12)
    np.testing.assert_allclose(log_sum[:, 0], np.logaddexp.reduce(scale * Q @ K.T / 2, axis=1))


def test_tiled_attention_never_holds_the_table_of_scores():
    X = np.ones((1000, 4))
    tracemalloc.start()
    tiled_attention(X, X, X, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 1000 * 8 / 10


def test_merges_are_repeated_in_their_order_from_the_left():
    assert bpe.split_word("abc", {(b"b", b"c"): 0, (b"a", b"b"): 1}) == [b"a", b"bc"]
    assert bpe.split_word("aaaaa", {(b"a", b"a"): 0}) == [b"aa", b"aa", b"a"]


def test_the_quick_split_gives_the_plain_ones_tokens():
    rng = random.Random(0)
    for _ in range(200):
        tokens, ranks = [b"a", b"b", b"c"], {}
        while len(ranks) < 12:
            if b"".join(pair := (rng.choice(tokens), rng.choice(tokens))) not in tokens:
                tokens.append(b"".join(pair))
                ranks[pair] = len(ranks)
        word = b"".join(rng.choices(tokens, k=rng.randrange(12))).decode()
        assert bpe.split_word_quickly(word, ranks) == bpe.split_word(word, ranks)


def test_a_long_word_takes_a_few_steps_for_each_letter():
    class Counting(dict):
        asked = 0

        def __contains__(self, pair):
            self.asked += 1
            return super().__contains__(pair)

    letters = [bytes([byte]) for byte in range(97, 123)]
    merges = [(a, b) for a in letters for b in letters]
    tokeniser = bpe.Tokeniser({token: i for i, token in enumerate([*letters, *map(b"".join, merges)])}, merges, {})
    tokeniser.ranks, word = Counting(tokeniser.ranks), b"".join(random.Random(0).choices(letters, k=15_000)).decode()
    assert tokeniser.decode(tokeniser.encode(word)) == word
    assert len(word) < tokeniser.ranks.asked < 3 * len(word)


def test_a_tokeniser_needs_no_special_token():
    assert bpe.Tokeniser({b"a": 0, b"b": 1, b"ab": 2}, [(b"a", b"b")], {}).encode("ab") == [2]


def test_the_bigram_baseline_needs_no_table_of_all_pairs():
    ids = np.array([0, 10**6, 0])  # the table would have 8 TB
    assert bigram_bits(ids, ids) == pytest.approx(-np.log2(1.1 / (1 + 0.1 * (10**6 + 1))))


def test_the_bigram_baseline():
    assert bigram_bits(np.array([0, 1, 0, 1, 1]), np.array([0, 1])) == pytest.approx(-np.log2(2.1 / 2.2))


def test_the_courses_prose_is_long_and_has_no_solution():
    assert len(course_prose()) > 90_000 and "Solution." not in course_prose()


def test_the_example_trains_on_any_text(tmp_path, monkeypatch, capsys):
    (tmp_path / "book.txt").write_text("Grüße, 世界!\r\n" * 200, "utf-8-sig", newline="")
    assert "".join(encode_and_split(tmp_path / "book.txt")[0]) == "\n !,Gerßü世界"
    monkeypatch.setattr(sys, "argv", ["gpt.py", str(tmp_path / "book.txt"), "--steps", "2"])
    gpt.main()
    assert re.search(r"GPT \d\.\d\d, bigram 0\.\d\d\n$", capsys.readouterr().out)
    (tmp_path / "book.txt").write_text("Too short.")
    with pytest.raises(SystemExit):
        gpt.main()
    assert "has 10 characters" in capsys.readouterr().err


def test_the_example_prints_russian_into_a_file_of_another_code_page(tmp_path):
    (tmp_path / "book.txt").write_text("Привет, мир!\n" * 200, "utf-8")
    command = [sys.executable, "-m", "lessons.examples.gpt", tmp_path / "book.txt", "--steps", "1", "--device", "cpu"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()
    assert re.search("[а-я]", printed) and "held-out bits" in printed


def test_the_held_out_loss_never_holds_the_logits_of_the_whole_text():
    model, ids = gpt.GPT(vocabulary=4500, context=48, width=8, heads=2, layers=1), np.arange(2000)
    tracemalloc.start()
    bits = gpt.held_out_bits(model, ids)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bits == pytest.approx(np.log2(4500), abs=0.2) and peak < 2000 * 4500 * 4 / 4


def test_the_pytorch_listing_of_lesson_17_is_the_same_model(model):
    torch = pytest.importorskip("torch")
    text = "\n".join(cell.source for cell in read(sources()["17_gpt2"]) if cell.cell_type == "markdown")
    names = {}
    exec(re.search(r"(?s)```python\n(import torch\n.*?)```", text)[1], names)
    twin = names["GPT"](vocabulary=7, context=6, width=8, heads=2, layers=2).double()
    twin.load_state_dict({name: torch.tensor(array) for name, array in model.state_dict().items()})
    logits, theirs = model(IDS), twin(torch.tensor(IDS))
    np.testing.assert_allclose(logits.data, theirs.detach(), atol=1e-10)
    (logits**2).sum().backward()
    (theirs**2).sum().backward()
    for name, weight in model.named_parameters():
        np.testing.assert_allclose(weight.grad, twin.get_parameter(name).grad, atol=1e-9)


@pytest.fixture
def folder(model, tmp_path):
    """A small checkpoint in the older layout. Its seven tokens are a, b, space, ab, space + ab, c and the end."""
    weights = {}
    for name, array in model.state_dict().items():
        theirs = ".".join(checkpoint.LAYERS.get(part, part) for part in name.split("."))
        weights[theirs] = (array.T if name.startswith("blocks") else array).astype(np.float16)
    nn.save(weights, tmp_path / "model.safetensors")
    tokens = ["a", "b", "Ġ", "ab", "Ġab", "c", checkpoint.END_OF_TEXT]
    (tmp_path / "config.json").write_text(json.dumps({"n_head": 2, "n_layer": 2}))
    (tmp_path / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
    (tmp_path / "merges.txt").write_text("#version: 0.2\na b\nĠ ab\n", "utf-8")
    return tmp_path


def written(folder, capsys, prompt="ab ab", device="cpu"):
    gpt2.main([prompt, "--model", str(folder), "--tokens", "3", "--temperature", "0", "--device", device])
    return capsys.readouterr().out


def test_the_command_writes_the_same_on_a_gpu(folder, capsys, gpu):
    assert written(folder, capsys, device="cuda") == written(folder, capsys)


def test_a_checkpoint_names_its_own_first_and_last_tokens(folder, capsys):
    config = {"n_head": 2, "n_layer": 2, "bos_token_id": 5, "eos_token_id": None}
    (folder / "config.json").write_text(json.dumps(config))
    assert f"c{written(folder, capsys, '')}" == written(folder, capsys, "c") != "c\n"
    first = int(checkpoint.load(folder)[0](np.array([[5]])).data[0, -1].argmax())
    for file, ends in [("config.json", first), ("generation_config.json", [99, first])]:
        (folder / "config.json").write_text(json.dumps(config))
        (folder / file).write_text(json.dumps(config | {"eos_token_id": ends}))
        assert written(folder, capsys, "c") == "c\n"


def test_another_file_of_weights_is_ignored_and_an_untied_output_layer_is_refused(folder):
    weights = nn.load(folder / "model.safetensors")
    nn.save(weights | {"lm_head.weight": weights["wte.weight"]}, folder / "model.safetensors")
    nn.save({"wte.weight": -weights["wte.weight"]}, folder / "model_1.safetensors")
    np.testing.assert_array_equal(checkpoint.load(folder)[0].tokens.weight.data, weights["wte.weight"])
    nn.save(weights | {"lm_head.weight": -weights["wte.weight"]}, folder / "model.safetensors")
    with pytest.raises(InputError, match="lm_head.weight differs"):
        checkpoint.load(folder)


def test_the_command_prints_only_the_text(model, folder, capsys):
    ids = [3, 4]
    for _ in range(3):
        ids.append(model(np.array([ids])).data[0, -1].argmax())
    text = "".join(["a", "b", " ", "ab", " ab", "c", "|"][token] for token in ids).partition("|")[0]
    assert written(folder, capsys) == f"{text}\n"
    with pytest.raises(SystemExit, match="the prompt has 2 tokens and --tokens is 5, but together they may be 6"):
        gpt2.main(["ab ab", "--model", str(folder), "--tokens", "5"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", None, "config.json: no such file"),
        ("config.json", '{"model_type": "bert"}', "its model_type is 'bert'"),
        ("config.json", '{"n_head": 2, "n_layer": 2, "activation_function": "relu"}', "activation_function"),
        ("config.json", '{"n_head": 2, "n_layer": 1}', "does not fit the weights"),
        ("config.json", '{"n_head": 2, "n_layer": 3}', "lacks 'h.2"),
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", "half", "not a whole safetensors file"),
        ("vocab.json", "{}", "lacks '<|endoftext|>'"),
        ("vocab.json", '{"a": 0, "<|endoftext|>": 7}', "tokeniser does not fit"),
    ],
)
def test_another_kind_of_checkpoint_is_refused_with_the_reason(folder, name, content, cause):
    (folder / name).write_text(content) if content else (folder / name).unlink()
    with pytest.raises(InputError, match=re.escape(cause)):
        checkpoint.load(folder)


def test_a_checkpoint_in_bfloat16(folder):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    weights = {name: torch.tensor(array).bfloat16() for name, array in nn.load(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors")
    np.testing.assert_array_equal(checkpoint.load(folder)[0].tokens.weight.data, weights["wte.weight"].float())


@pytest.fixture(scope="module")
def real():
    """distilgpt2, ours and theirs. It is downloaded once, into Hugging Face's cache."""
    transformers = pytest.importorskip("transformers")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(checkpoint.DEFAULT).eval()
    return *checkpoint.load(), theirs, transformers.AutoTokenizer.from_pretrained(checkpoint.DEFAULT)


@pytest.mark.slow
def test_distilgpt2_has_the_logits_and_the_greedy_text_of_transformers(real):
    """With `pytest -s`, it also prints the speeds."""
    import torch

    model, tokeniser, theirs, _ = real
    prompt = tokeniser.encode("The best way to learn how a neural network works is to")
    ids = np.array([tokeniser.encode(course_prose()[:1000])])
    with torch.no_grad(), nn.no_grad():
        np.testing.assert_allclose(model(ids).data, theirs(torch.tensor(ids)).logits, rtol=0, atol=1e-3)

    def write():
        cache, written = KVCache(model), []
        for _ in range(60):
            written.append(gpt.sample(cache.read(written[-1:] or prompt), 0, 1, None))
        return written

    def theirs_write():
        return theirs.generate(torch.tensor([prompt]), max_new_tokens=60, do_sample=False)[0, len(prompt) :].tolist()

    texts = []
    for name, function in [("ours", write), ("transformers", theirs_write)] * 2:
        start = time.perf_counter()
        texts.append(function())
        print(f"{name}: {60 / (time.perf_counter() - start):.1f} tokens a second")
    assert texts[0] == texts[1]


def random_text(rng):
    """Words, odd spaces and contractions, among characters from all of Unicode."""
    parts = [" ", "  ", "\n", "\r\n", "\t", "\x1c", "\x85", "\xa0", "\u2003", "'s", "'LL", "'", "the", "2026", "é", "²"]
    parts.append(checkpoint.END_OF_TEXT)
    points = (rng.randrange(rng.choice([0x80, 0x800, 0x10000, 0x110000])) for _ in range(rng.randrange(30)))
    return "".join(rng.choice(parts) if rng.random() < 0.4 or 0xD800 <= x < 0xE000 else chr(x) for x in points)


@pytest.mark.slow
def test_the_tokeniser_gives_the_ids_of_transformers(real, tmp_path):
    _, tokeniser, _, theirs = real
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(checkpoint._download(checkpoint.DEFAULT) / name, tmp_path)
    from_the_older_files, rng = checkpoint._tokeniser(tmp_path), random.Random(0)
    for text in [course_prose()[:20_000], Path(__file__).read_text("utf-8"), *(random_text(rng) for _ in range(3000))]:
        assert tokeniser.encode(text) == from_the_older_files.encode(text) == theirs.encode(text), ascii(text)
        assert tokeniser.decode(tokeniser.encode(text)) == text


@pytest.mark.slow
def test_a_folder_that_transformers_saved(real, tmp_path):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    theirs = GPT2LMHeadModel(GPT2Config(n_embd=12, n_head=3, n_layer=2, initializer_range=0.5)).eval()
    theirs.save_pretrained(tmp_path, max_shard_size="10kB")
    real[3].save_pretrained(tmp_path)
    model, tokeniser = checkpoint.load(tmp_path)
    ids = tokeniser.encode("Hello, world")
    assert ids == real[3].encode("Hello, world")
    np.testing.assert_allclose(model(np.array([ids])).data, theirs(torch.tensor([ids])).logits.detach(), atol=1e-3)
