#!/usr/bin/env python3
"""Stores what timm makes of tests/examples/data/cat.jpg: the pixels that the network sees, and its logits.

Needs the packages timm and safetensors, and a model from scripts/fetch-model.
"""

import argparse
import json
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests/examples/data"


def write_fixture(folder: Path, path: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    model = timm.create_model(config["architecture"], num_classes=config["num_classes"]).eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    settings = timm.data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"])
    photo = Image.open(DATA / "cat.jpg")
    pixels = timm.data.create_transform(**settings, normalize=False)(photo)
    with torch.no_grad():
        logits = model(timm.data.create_transform(**settings)(photo)[None])
    source = f"Computed by {config['architecture']} with timm {timm.__version__} and PyTorch {torch.__version__}"
    save_file({"pixels": pixels.permute(1, 2, 0).contiguous(), "logits": logits}, path, {"source": source})
    for probability, index in zip(*logits[0].softmax(0).topk(5), strict=True):
        print(f"{probability:7.2%}  class {index}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=ROOT / "models/resnet50", metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=DATA / "resnet50.safetensors", metavar="FILE")
    options = parser.parse_args()
    write_fixture(options.model, options.output)


if __name__ == "__main__":
    main()
