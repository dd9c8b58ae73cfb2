"""Exports models to ONNX, and checks and times the sinter command on them beside a peer.

On the CPU they are in f32, and the peer is ONNX Runtime. With --device cuda they are in f16, and the peer is
torch.compile on the original model. The weights are random.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
import torchvision
import transformers
from timing import no_wait, steady_us
from torch import Tensor, nn

MODELS = ("minilm", "resnet50", "vit", "gpt2")
TOKENS = 128


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        result = self.model(x)
        return result if isinstance(result, Tensor) else result[0]


def make(name: str, batch: int) -> tuple[nn.Module, Tensor]:
    images, tokens = torch.randn(batch, 3, 224, 224), torch.randint(30000, (batch, TOKENS))
    if name == "resnet50":
        return torchvision.models.resnet50(), images
    if name == "vit":
        return timm.create_model("vit_base_patch16_224"), images
    if name == "gpt2":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False)), tokens
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    return transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False), tokens


def compare(name: str, options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    network, x = make(name, options.batch)
    model = FirstOutput(network).eval()
    on_gpu = options.device != "cpu"
    if on_gpu:
        model, x = model.cuda().half(), (x.half() if x.is_floating_point() else x).cuda()
    file = options.folder / f"{name}-{options.device}-{options.opset}.onnx"
    if not file.exists():
        names = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(
            model, (x,), file, opset_version=options.opset, dynamo=options.opset > 17, verbose=False, **names
        )
    np.save(options.folder / "x.npy", x.cpu().numpy())
    arguments = [file, f"--input=x={options.folder}/x.npy", f"--device={options.device}"]
    subprocess.run([options.sinter, "run", *arguments, f"--output-dir={options.folder}"], check=True, stdout=sys.stderr)
    timed = subprocess.run([options.sinter, "bench", *arguments, "--json"], check=True, stdout=subprocess.PIPE)
    own = json.loads(timed.stdout)
    if on_gpu:
        compiled = torch.compile(model, dynamic=False)
        wanted = compiled(x).float().cpu().numpy()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            compiled(x)
        peer_us = steady_us(graph.replay, lambda _: torch.cuda.synchronize())
    else:
        session, feed = onnxruntime.InferenceSession(file), {"x": x.numpy()}
        wanted = session.run(None, feed)[0]
        peer_us = steady_us(lambda: session.run(None, feed), no_wait)
    error = np.abs(np.load(options.folder / "y.npy") - wanted).max() / max(1.0, np.abs(wanted).max())
    print(f"| {name} | {peer_us:.0f} | {own['us']:.0f} | {own['us'] / peer_us:.2f} | {own['kernels']} | {error:.1e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the exports are kept")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--opset", type=int, default=18, help="up to 17, the exporter is the one built on TorchScript")
    parser.add_argument("--sinter", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/sinter")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    print("| Model | Peer | Sinter | Ratio | Kernels | Error |\n|---|--:|--:|--:|--:|--:|")
    for name in options.models:
        compare(name, options)


if __name__ == "__main__":
    main()
