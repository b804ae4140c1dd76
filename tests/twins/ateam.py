"""The Attention Team of McCann and Roth, "All for One: Multi-Modal, Multi-Tasking", in PyTorch."""

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from tests.twins.twin import Twin


class TeamTwin(Twin):
    """The oracle. Its GRUs are the paper's equations, one step after another."""

    def __init__(self, weights, dropout=0.0, activation=torch.relu, device="cpu"):
        super().__init__(weights, device)
        self.dropout, self.f = dropout, activation

    def prepare(self, batch):
        """Our batch as packed ids, with a first place in each question for its image, and the images in that order."""
        questions = np.split(batch.words, np.cumsum(batch.lengths)[:-1])
        ids = pack_sequence([torch.tensor([0, *words.tolist()]) for words in questions], enforce_sorted=False)
        images = None if batch.images is None else self.tensor(batch.images[ids.sorted_indices.numpy()])
        return ids.to(self.device), images

    def __call__(self, ids, images):
        """The logits, and the attention on each unit."""
        w, size = self.weights, len(ids.sorted_indices)
        x_t = F.embedding(ids.data[size:], w["L.weight"], sparse=True)
        x_0 = x_t.new_zeros(size, x_t.shape[1]) if images is None else F.linear(images, w["W_I.weight"])
        states = self.read(ids._replace(data=F.dropout(torch.cat([x_0, x_t]), self.dropout)))
        if len(states) == 1:
            blend, a = states[0], x_t.new_ones(size, 1)
        else:
            m = torch.stack(states[:-1], 1)  # (batch, N, H)
            e = states[-1][:, None].expand_as(m)
            a = (F.linear(torch.cat([m, e], 2), w["W_a.weight"]).squeeze(2).tanh() + w["b_a"]).softmax(1)
            blend = (a[:, :, None] * m).sum(1)
        return self.affine("output", self.f(self.affine("W", F.dropout(blend, self.dropout)))), a

    def read(self, packed):
        """Each GRU's state after the last real word. The leader's comes last."""
        x, lengths = pad_packed_sequence(packed)  # (time, batch, D)
        matrices = torch.cat([self.weights["gru.w_h"], self.weights["gru.w_x"]], 3)  # (3, GRUs, H, H + D)
        states = []
        for (W_z, W_r, W), (b_z, b_r, b) in zip(matrices.unbind(1), self.weights["gru.bias"].unbind(1)):
            h = x.new_zeros(len(lengths), len(b))
            for t, x_t in enumerate(x):
                z = torch.sigmoid(torch.cat([h, x_t], 1) @ W_z.T + b_z)
                r = torch.sigmoid(torch.cat([h, x_t], 1) @ W_r.T + b_r)
                h_hat = torch.tanh(torch.cat([r * h, x_t], 1) @ W.T + b)
                h = torch.where(self.tensor(t < lengths)[:, None], (1 - z) * h + z * h_hat, h)
            states.append(h)
        return states


class TeamPeer(TeamTwin):
    """The speed peer: the same team with torch.nn.GRU, which does as much work for a slightly different function.

    It applies r after the product with W. So it equals the oracle only where r = 1.
    """

    def __init__(self, weights, dropout=0.0, activation=torch.relu, device="cpu"):
        super().__init__(weights, dropout, activation, device)
        w_x, w_h, bias = (self.weights.pop(f"gru.{name}").detach() for name in ("w_x", "w_h", "bias"))
        _, count, H, D = w_x.shape
        self.grus = [torch.nn.GRU(D, H, device=device, dtype=self.dtype) for _ in range(count)]
        for unit, gru in enumerate(self.grus):
            with torch.no_grad():
                for theirs, ours in ((gru.weight_ih_l0, w_x), (gru.weight_hh_l0, w_h), (gru.bias_ih_l0, bias)):
                    z, r, h_hat = ours[:, unit]
                    theirs.copy_(torch.cat([r, -z, h_hat]))  # its z is our 1 − z, and 1 − σ(a) = σ(−a)
                gru.bias_hh_l0.zero_()
            self.weights |= {f"gru.{unit}.{name}": x for name, x in gru.named_parameters()}

    def read(self, packed):
        return [gru(packed)[1][0] for gru in self.grus]
