"""Record timm's features, so that the tests need no timm. With timm, run `python -m tests.models.vision.record`."""

import tempfile
from pathlib import Path

from safetensors.numpy import save_file

from tests.models.vision.weights import LAYERS, RECORDED, picture, write_weights

MODELS = {"resnet50": "resnet50.a1_in1k", "inception_v3": "inception_v3.tv_in1k"}


def main():
    import timm
    import torch
    from safetensors.torch import load_file

    features = {}
    for name, timm_name in MODELS.items():
        model = timm.create_model(timm_name, pretrained=True, num_classes=0).eval()
        # timm's own resizing and normalising, of the whole picture.
        config = timm.data.resolve_data_config(model=model) | {"crop_pct": 1.0, "crop_mode": "squash"}
        x = timm.data.create_transform(**config)(picture(0))[None]
        with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
            features[f"{name} pretrained"] = model(x)[0].numpy()
            model.load_state_dict(load_file(write_weights(Path(folder, "random.safetensors"), LAYERS[name])))
            features[f"{name} random"] = model(x)[0].numpy()
    save_file(features, RECORDED, {"timm": timm.__version__})


if __name__ == "__main__":
    main()
