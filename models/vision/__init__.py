"""Frozen, pretrained image networks on `nn.conv2d`. Each turns a picture into 2048 numbers."""

from models.vision.encoder import encode_picture

__all__ = ["encode_picture"]
