"""The `features` command: encode each picture once, into one file."""

import argparse
from pathlib import Path

from models.vision.encoder import NETWORKS
from models.vision.features import encode_all
from models.workshop.commands import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="folders, zips or single pictures")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the features file to make or update")
    parser.add_argument("--encoder", choices=list(NETWORKS), default="resnet50", help="default: %(default)s")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="a .safetensors file to use, and not download")


def command(arguments: argparse.Namespace) -> Result:
    values = encode_all(arguments.images, arguments.out, arguments.encoder, arguments.weights)
    return Result(values, "\n".join(f"{name}: {value}" for name, value in values.items()))
