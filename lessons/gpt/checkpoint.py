"""Load a GPT-2 checkpoint, in Hugging Face's layout, into lesson 16's model."""

from pathlib import Path
from typing import Any

import numpy as np

import nn
from data.errors import InputError
from data.files import read_json, read_text
from lessons.examples.gpt import GPT
from lessons.gpt.bpe import Tokeniser

DEFAULT = "distilbert/distilgpt2"
END_OF_TEXT = "<|endoftext|>"
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"  # a large model comes in several files
_CONFIGS = ["config.json", "generation_config.json"]  # the second is optional, and overrides the first
_FILES = [*_CONFIGS, _WEIGHTS, _INDEX, "model-*-of-*.safetensors", "tokenizer.json", "vocab.json", "merges.txt"]

# Their name for each of our layers.
LAYERS = {"tokens": "wte", "positions": "wpe", "norm": "ln_f", "blocks": "h", "norm_1": "ln_1", "norm_2": "ln_2"}
LAYERS |= {"qkv": "attn.c_attn", "mix": "attn.c_proj", "up": "mlp.c_fc", "down": "mlp.c_proj"}

# With another value of any of these settings, the checkpoint is a different function of the same weights.
_SETTINGS: dict[str, list] = {
    "model_type": ["gpt2"],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh", "gelu_fast"],
    "layer_norm_epsilon": [1e-5],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
    "tie_word_embeddings": [True],
}

# The files write each byte as a visible character: a visible byte as itself, and the others from U+0100 on.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_INVISIBLE = sorted(set(range(256)) - set(_VISIBLE))
_BYTE = {chr(byte): byte for byte in _VISIBLE} | {chr(256 + i): byte for i, byte in enumerate(_INVISIBLE)}


def load(name: str | Path = DEFAULT) -> tuple[GPT, Tokeniser]:
    """From a folder, or else from Hugging Face. A download is kept in Hugging Face's cache folder."""
    folder = Path(name).expanduser()
    if folder.is_file():
        raise InputError(f"{name}: is a file; name the folder that holds config.json")
    if not folder.is_dir():
        folder = _download(str(name))
    try:
        model, tokeniser = _model(folder), _tokeniser(folder)
        tokeniser.starts, tokeniser.ends = (_named_ids(folder, key, tokeniser) for key in ("bos", "eos"))
    except KeyError as error:
        raise InputError(f"{name}: is not a whole GPT-2 checkpoint: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{name}: cannot be loaded as GPT-2: {error}") from None
    if max(tokeniser.tokens) >= len(model.tokens.weight):
        raise InputError(f"{name}: its tokeniser does not fit its weights, which have fewer tokens")
    return model, tokeniser


def _model(folder: Path) -> GPT:
    config = read_json(folder / "config.json")
    for setting, allowed in _SETTINGS.items():
        if config.get(setting, allowed[0]) not in allowed:
            raise ValueError(f"its {setting} is {config[setting]!r}, not {allowed[0]!r}")
    theirs = {name.removeprefix("transformer."): array for name, array in _weights(folder).items()}
    if "lm_head.weight" in theirs and not np.array_equal(theirs["lm_head.weight"], theirs["wte.weight"]):
        raise ValueError("its lm_head.weight differs from its wte.weight, and our GPT ties the two")
    (vocabulary, width), (context, _) = theirs["wte.weight"].shape, theirs["wpe.weight"].shape
    if config["n_head"] < 1 or width % config["n_head"] or f"h.{config['n_layer']}.ln_1.weight" in theirs:
        raise ValueError("n_head or n_layer in config.json does not fit the weights")
    model = GPT(vocabulary, context, width, config["n_head"], config["n_layer"])
    model.load_state_dict({name: _our_weight(name, theirs) for name, _ in model.named_parameters()})
    return model


def _weights(folder: Path) -> dict[str, np.ndarray]:
    if (folder / _WEIGHTS).exists():
        return nn.load(folder / _WEIGHTS)
    if not (folder / _INDEX).exists():
        raise ValueError(f"it has no {_WEIGHTS}. A .bin file can run code when it is opened, so it is not read")
    files = sorted(set(read_json(folder / _INDEX)["weight_map"].values()))
    return {name: array for file in files for name, array in nn.load(folder / file).items()}


def _our_weight(name: str, theirs: dict[str, np.ndarray]) -> np.ndarray:
    array = theirs[".".join(LAYERS.get(part, part) for part in name.split("."))]
    # Their linear layers are stored as (inputs, outputs), and ours as (outputs, inputs).
    return np.ascontiguousarray(array.T) if name.startswith("blocks.") else array


def _tokeniser(folder: Path) -> Tokeniser:
    """A checkpoint has its tokeniser in one file, or in two older ones."""
    merges: list[Any]
    if (folder / "tokenizer.json").exists():
        stored = read_json(folder / "tokenizer.json")
        words = stored["pre_tokenizer"]
        if stored["normalizer"] or words["type"] != "ByteLevel" or words["add_prefix_space"]:
            raise ValueError("tokenizer.json does not split a text in the way that GPT-2 does")
        ids, merges = stored["model"]["vocab"], stored["model"]["merges"]
        special = {token["content"]: token["id"] for token in stored["added_tokens"]}
    else:
        ids, merges = read_json(folder / "vocab.json"), read_text(folder / "merges.txt").splitlines()
        merges, special = [line for line in merges if line and not line.startswith("#version")], {}
    special = special if END_OF_TEXT in special else special | {END_OF_TEXT: ids[END_OF_TEXT]}
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in merges)
    return Tokeniser(
        {_bytes(token): number for token, number in ids.items() if token not in special},
        [(_bytes(left), _bytes(right)) for left, right in pairs],
        special,
    )


def _named_ids(folder: Path, kind: str, tokeniser: Tokeniser) -> list[int]:
    """The setting bos_token_id or eos_token_id, each of which can be one id, several, or none."""
    ids: Any = tokeniser.special[END_OF_TEXT]
    for file in filter(Path.exists, (folder / name for name in _CONFIGS)):
        ids = read_json(file).get(f"{kind}_token_id", ids)
    return [] if ids is None else [int(number) for number in np.ravel(ids)]


def _bytes(token: str) -> bytes:
    return bytes(_BYTE[character] for character in token)


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # its errors come from whichever HTTP library that release uses
        raise InputError(
            f"{name}: is not a folder, and cannot be downloaded from Hugging Face ({type(error).__name__}):"
            " check the name and the connection"
        ) from None
