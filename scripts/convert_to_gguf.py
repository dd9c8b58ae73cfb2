#!/usr/bin/env python3
"""Writes a Llama folder that has SmolLM2's kind of tokenizer as a GGUF file, which llama-quantize can then shrink.

Needs the packages gguf, torch and safetensors. llama.cpp's own converter knows many more models.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors.torch import load_file


def add_network(writer: gguf.GGUFWriter, config: dict[str, Any], weights: dict[str, np.ndarray], dtype: type) -> None:
    """Adds the sizes and the weights of a LlamaForCausalLM. The matrices are stored as `dtype`."""
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in weights.items():
        # transformers rotates a head's two halves against each other, and llama.cpp its neighbours.
        if rotated := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            weight = weight.reshape(rotated, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        stored = weight.astype(dtype if weight.ndim == 2 else np.float32)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    steps = [step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
    if steps != ["Digits", "ByteLevel"]:
        raise SystemExit(f"{folder} does not have SmolLM2's kind of tokenizer: use llama.cpp's convert_hf_to_gguf.py")
    ids = tokenizer["model"]["vocab"]
    controls = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in controls else gguf.TokenType.NORMAL for i in range(len(ids))]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path, help="the GGUF file, with its matrices in f16")
    arguments = parser.parse_args()
    if arguments.output.exists():
        raise SystemExit(f"{arguments.output} is already there")
    try:
        config = json.loads((arguments.folder / "config.json").read_text(encoding="utf-8"))
        weights = load_file(arguments.folder / "model.safetensors")
        if config["model_type"] != "llama" or config.get("rope_scaling"):
            raise SystemExit(f"{arguments.folder} is not a Llama with plain rotary embeddings")
        writer = gguf.GGUFWriter(arguments.output, "llama")
        add_network(writer, config, {name: weight.float().numpy() for name, weight in weights.items()}, np.float16)
        add_tokenizer(writer, arguments.folder)
        finish(writer)
    except OSError as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    main()
