"""What the twins have in common: a copy of our model's weights, under our names."""

import torch
import torch.nn.functional as F


class Twin:
    def __init__(self, weights, device="cpu"):
        self.device = device
        self.weights = {name: torch.tensor(x, device=device, requires_grad=True) for name, x in weights.items()}
        self.dtype = next(iter(self.weights.values())).dtype

    def affine(self, name, x):
        return F.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def tensor(self, array):
        """Real numbers take the weights' precision; ids and masks keep their kind."""
        x = torch.as_tensor(array, device=self.device)
        return x.to(self.dtype) if x.is_floating_point() else x

    def gradients(self):
        return {name: x.grad.to_dense().cpu().numpy() for name, x in self.weights.items()}
