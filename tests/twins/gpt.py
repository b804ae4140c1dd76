"""The GPT of lesson 16, in PyTorch."""

import torch.nn.functional as F

from tests.twins.twin import Twin


class GptTwin(Twin):
    def __init__(self, weights, heads, device="cpu"):
        super().__init__(weights, device)
        self.heads, self.layers = heads, sum(name.endswith(".qkv.weight") for name in weights)

    def norm(self, name, x):
        return F.layer_norm(x, x.shape[-1:], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def loss(self, windows):
        """Each token of the windows, (batch, length + 1), must predict the next."""
        ids, table = windows[:, :-1], self.weights["tokens.weight"]
        x = F.embedding(ids, table) + self.weights["positions.weight"][: ids.shape[1]]
        for block in (f"blocks.{i}" for i in range(self.layers)):
            qkv = self.affine(f"{block}.qkv", self.norm(f"{block}.norm_1", x))
            q, k, v = (part.transpose(1, 2) for part in qkv.view(*ids.shape, 3, self.heads, -1).unbind(2))
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.affine(f"{block}.mix", y.transpose(1, 2).reshape(x.shape))
            wide = self.affine(f"{block}.up", self.norm(f"{block}.norm_2", x))
            x = x + self.affine(f"{block}.down", F.gelu(wide, approximate="tanh"))
        return F.cross_entropy(F.linear(self.norm("norm", x), table).flatten(0, 1), windows[:, 1:].flatten())
