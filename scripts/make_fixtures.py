#!/usr/bin/env python3
"""Regenerates the test files that other libraries write.

Needs the packages sentence-transformers and safetensors, and the model from the Hugging Face Hub.
"""

from importlib.metadata import version
from pathlib import Path

import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer

TESTS = Path(__file__).resolve().parent.parent / "tests"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"

# ruff: noqa: RUF001 (the sentences are in many scripts, whose letters may look like Latin ones)
SENTENCES = [
    "A cat sleeps on the sofa.",
    "The kitten is having a nap.",
    "Interest rates rose again in March.",
    "The compiler fused the softmax into a single kernel, so nothing was stored twice.",
    "",
    "x",
    "  SHOUTING,\twith   odd\r\nspacing\u00a0and\u2003wide\u2028gaps  ",
    "Don't pay $1,299.50 (+7%) for it -- mail a_b@example.org or see `x<=y|z^2`!",
    "\u201cCurly quotes\u201d \u2014 dashes \u2013 an ellipsis\u2026 \u00bfqu\u00e9? \u00abnon\u00bb",
    "Unsplittably antidisestablishmentarian hyperparameterizations",
    "Le caf\u00e9 na\u00eff est d\u00e9j\u00e0 ferm\u00e9; le cafe\u0301 aussi.",
    "Die Straße in Köln heißt GROẞE ÄNDERUNG.",
    "İstanbul çok güzel, Łódź też, og København ligeså.",
    "Tiếng Việt có rất nhiều dấu.",
    "Ёжик пьёт чай у большой реки.",
    "Η ΟΔΟΣ είναι στενή.",
    "今天的天气很好，我们去公园吧。",
    "東京でガラスのコップを買いました。",
    "오늘은 날씨가 맑습니다.",
    "ذَهَبَ الوَلَدُ إلى المدرسة، ثم عاد.",
    "החתול ישן על הספה.",
    "बिल्ली सोफ़े पर सो रही है।",
    "แมวนอนอยู่บนโซฟา",
    "Launch\U0001f680day \U0001f469\u200d\U0001f4bb went well \u2764\ufe0f",
    "zero\u200bwidth soft\u00adhyphen nul\x00byte bell\x07 lost\ufffdchar own\ue000use feed\x0cform",
    "\ufb01ne \uff37\uff49\uff44\uff45 x\u00b2 \u00bd \u2122 \u212b \u2167 \U0002000b\uf900",
    "The [MASK] sat[SEP]on [mask] and [[UNK]] [PAD] [CLS ] ##ing.",
    f"{'a' * 100} is split, and {'a' * 101} is too long a word.",
    " ".join(f"Sentence {number} of a text that runs past the limit." for number in range(40)),
]


def write_minilm(path: Path) -> None:
    """Each sentence's UTF-8 bytes, its token ids, and its row of `embeddings`."""
    model = SentenceTransformer(MODEL, device="cpu")
    tensors = {"embeddings": model.encode(SENTENCES, convert_to_tensor=True)}
    for index, sentence in enumerate(SENTENCES):
        ids = model.tokenizer(sentence, truncation=True, max_length=model.max_seq_length)
        tensors[f"text.{index}"] = torch.tensor(list(sentence.encode()), dtype=torch.uint8)
        tensors[f"ids.{index}"] = torch.tensor(ids["input_ids"], dtype=torch.int32)
    release = version("sentence-transformers")
    source = f"Computed by {MODEL} (Apache-2.0) with sentence-transformers {release}"
    save_file(tensors, path, {"source": source})


def write_dtypes(path: Path) -> None:
    """The numbers 0 to 5 in each of Sinter's dtypes and one that it lacks, and two odd shapes."""
    dtypes = {
        "boolean": torch.bool,
        "u8": torch.uint8,
        "i8": torch.int8,
        "i16": torch.int16,
        "u32": torch.uint32,
        "i32": torch.int32,
        "i64": torch.int64,
        "f16": torch.float16,
        "bf16": torch.bfloat16,
        "f32": torch.float32,
        "f64": torch.float64,
        "u16": torch.uint16,
    }
    tensors = {name: torch.arange(6).reshape(2, 3).to(dtype) for name, dtype in dtypes.items()}
    tensors |= {"scalar": torch.tensor(-2.5), "empty": torch.zeros(2, 0)}
    save_file(tensors, path, {"format": "pt"})


if __name__ == "__main__":
    write_minilm(TESTS / "examples/data/minilm.safetensors")
    write_dtypes(TESTS / "io/data/dtypes.safetensors")
