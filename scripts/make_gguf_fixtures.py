#!/usr/bin/env python3
"""Writes the files that the tests of quantized tensors, of GGUF and of examples/generate compare with.

Needs the packages gguf, sentencepiece, torch, transformers and accelerate, llama.cpp's llama-quantize on the PATH, and
the folder that `scripts/fetch-model smollm2` fills.
"""

import io
import json
import subprocess
import tempfile
from pathlib import Path

import gguf
import numpy as np
import sentencepiece
import torch
from convert_to_gguf import add_network, finish
from gguf import GGMLQuantizationType as Type
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM

ROOT = Path(__file__).resolve().parent.parent
# More than a panel of rows, and two of the longest blocks.
ROWS, LENGTH = 17, 512
QUESTION = "Explain, step by step, how a bill becomes a law."
TEXTS = [
    "Hello, world! It's 2048 o'clock; we'll see.",
    "  two spaces,   three\tand a tab  ",
    "lines\n\n\nand\r\nmore \n",
    "naïve café, Zürich, 東京, Привет, ٣٤, ½ and 🙂👍🏽",
    "x=3.14159e-10; f(a_b, C) // aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    "no\u00a0break\u2003and e\u0301",
]


def random_blocks(random: np.random.Generator, kind: Type) -> np.ndarray:
    """Any bytes, but for those that would make a scale infinite or NaN."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (ROWS * LENGTH // elements, size), dtype=np.uint8)
    with np.errstate(invalid="ignore"):
        blocks[~np.isfinite(gguf.dequantize(blocks, kind)).all(axis=1)] = 0
    return blocks.reshape(ROWS, -1)


def quantizer_input(random: np.random.Generator) -> np.ndarray:
    x = (random.standard_normal((ROWS, 64)) * np.logspace(-6, 4, ROWS)[:, None]).astype(np.float32)
    x[0, :32] = 0
    x[1, :32] = np.arange(32) - 15.5  # With the next line, a scale of 1 and a tie in each element.
    x[1, 31] = 127
    x[2, :4] = [-5, 5, 0, 2.5]  # Two of the greatest magnitude.
    x[2, 32:36] = [5, -5, 0, 2.5]
    return x


def write_blocks(path: Path) -> None:
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "test")
    writer.add_custom_alignment(64)
    writer.add_uint8("u8", 255)
    writer.add_int8("i8", -128)
    writer.add_uint16("u16", 65535)
    writer.add_int16("i16", -32768)
    writer.add_uint32("u32", 2**32 - 1)
    writer.add_int32("i32", -(2**31))
    writer.add_uint64("u64", 2**64 - 1)
    writer.add_int64("i64", -(2**63))
    writer.add_float32("f32", 0.25)
    writer.add_float64("f64", 0.1)
    writer.add_bool("bool", True)
    writer.add_string("string", "café")
    writer.add_array("strings", ["a", "", "bc"])
    writer.add_array("nested", [[1, 2], [3]])

    small = np.arange(6).reshape(2, 3) - 2
    for dtype in (np.float16, np.float32, np.float64, np.int8, np.int16, np.int32, np.int64):
        writer.add_tensor(np.dtype(dtype).name, small.astype(dtype))
    writer.add_tensor("bfloat16", gguf.quantize(small.astype(np.float32), Type.BF16), raw_dtype=Type.BF16)
    writer.add_tensor("Q3_K", np.zeros((1, gguf.GGML_QUANT_SIZES[Type.Q3_K][1]), np.uint8), raw_dtype=Type.Q3_K)
    x = quantizer_input(random)
    writer.add_tensor("x", x)
    for kind in (Type.Q4_0, Type.Q8_0):
        writer.add_tensor(f"x.{kind.name}", gguf.quantize(x, kind), raw_dtype=kind)
    for kind in (Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0, Type.Q4_K, Type.Q5_K, Type.Q6_K):
        blocks = random_blocks(random, kind)
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
        writer.add_tensor(f"{kind.name}.values", gguf.dequantize(blocks, kind))
    finish(writer)


def train_pieces() -> sentencepiece.SentencePieceProcessor:
    """A tokenizer with the settings of Llama 2's."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*TEXTS[:2], *TEXTS[4:], QUESTION]),
        model_writer=model,
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        split_digits=True,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def add_pieces(writer: gguf.GGUFWriter, pieces: sentencepiece.SentencePieceProcessor) -> None:
    kinds = gguf.TokenType
    tests = {kinds.UNKNOWN: pieces.is_unknown, kinds.CONTROL: pieces.is_control, kinds.BYTE: pieces.is_byte}
    ids = range(pieces.vocab_size())
    writer.add_tokenizer_model("llama")
    writer.add_token_list([pieces.id_to_piece(i) for i in ids])
    writer.add_token_scores([pieces.get_score(i) for i in ids])
    writer.add_token_types([next((kind for kind, test in tests.items() if test(i)), kinds.NORMAL) for i in ids])
    writer.add_bos_token_id(pieces.bos_id())
    writer.add_eos_token_id(pieces.eos_id())


def write_tiny_llama(folder: Path) -> dict[str, object]:
    """A random network in Q4_K_M, and the logits that transformers gives with its dequantized weights."""
    pieces = train_pieces()
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=pieces.vocab_size(),
        hidden_size=256,
        intermediate_size=96,  # No multiple of 256, so some matrices are Q5_0 and Q8_0.
        num_hidden_layers=2,
        num_attention_heads=8,
        num_key_value_heads=2,
        max_position_embeddings=512,
        tie_word_embeddings=True,
        initializer_range=0.1,
    )
    weights = {
        name: weight.numpy() for name, weight in LlamaForCausalLM(config).model.state_dict(prefix="model.").items()
    }
    for weight in weights.values():
        if weight.ndim == 1:
            weight += torch.randn(weight.shape).numpy() / 4
    with tempfile.TemporaryDirectory() as scratch:
        writer = gguf.GGUFWriter(Path(scratch) / "f32.gguf", "llama")
        add_network(writer, config.to_dict(), weights, np.float32)
        add_pieces(writer, pieces)
        finish(writer)
        subprocess.run(["llama-quantize", writer.path, folder / "tiny.gguf", "Q4_K_M"], check=True, capture_output=True)

    tokens = pieces.encode(QUESTION, add_bos=True)[:8]
    model = AutoModelForCausalLM.from_pretrained(folder, gguf_file="tiny.gguf", dtype=torch.float32)
    with torch.no_grad():
        np.save(folder / "tiny_logits.npy", model(torch.tensor([tokens])).logits[0].numpy())
    return {"tokens": tokens, "texts": {text: pieces.encode(text, add_bos=True) for text in TEXTS}}


def run_smollm2() -> dict[str, object]:
    folder = ROOT / "models/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(folder)
    messages = [{"role": "system", "content": "Be thorough."}, {"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokens = model.generate(**prompt, max_new_tokens=64, do_sample=False)[0, prompt["input_ids"].shape[1] :].tolist()
    # transformers leaves out the step of tokenizer.json that splits off digits, which matters for those beyond ASCII.
    as_stored = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return {
        "texts": {text: as_stored.encode(text).ids for text in TEXTS},
        "system": messages[0]["content"],
        "question": QUESTION,
        "prompt": prompt["input_ids"][0].tolist(),
        "reply": tokens,
        "reply_text": tokenizer.decode(tokens),
    }


def main() -> None:
    write_blocks(ROOT / "tests/io/data/blocks.gguf")
    folder = ROOT / "tests/examples/data"
    expected = {"tiny": write_tiny_llama(folder), "smollm2": run_smollm2()}
    (folder / "generate.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
