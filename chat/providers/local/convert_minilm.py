"""Converts the multilingual MiniLM, a BERT with XLM-R's vocabulary, to an 8-bit GGUF, without torch."""

import base64
import json
from pathlib import Path
from typing import Any

import gguf

from chat.providers.local import weights
from chat.providers.local.weights import EIGHT_BITS

FILES = ("config.json", "tokenizer.json")


def convert(folder: Path, target: Path) -> None:
    config, tokenizer = (json.loads((folder / name).read_bytes()) for name in FILES)
    with weights.writing(target, "bert", config) as writer:
        _describe(writer, config)
        _add_vocabulary(writer, tokenizer)
        _add_tensors(writer, config, folder, vocabulary_size=len(tokenizer["model"]["vocab"]))


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    tokens, scores = zip(*tokenizer["model"]["vocab"], strict=True)
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    writer.add_tokenizer_model("t5")  # llama.cpp's name for SentencePiece's unigram model
    writer.add_token_list(tokens)
    writer.add_token_scores(scores)
    writer.add_token_types(kinds)
    writer.add_precompiled_charsmap(base64.b64decode(tokenizer["normalizer"]["precompiled_charsmap"]))
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_bos_token_id(special["<s>"])
    writer.add_eos_token_id(special["</s>"])
    writer.add_unk_token_id(special["<unk>"])
    writer.add_pad_token_id(special["<pad>"])
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)


def _add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path, vocabulary_size: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in weights.read(folder):
        if name.startswith("pooler."):  # a sentence's vector is the mean of its tokens' instead
            continue
        if "word_embeddings" in name:
            tensor = tensor[:vocabulary_size]  # it has spare rows
        mapped = str(names.get_name(name, try_suffixes=(".weight", ".bias")))
        if tensor.ndim == 1 or "position_" in name or "token_type_" in name:
            writer.add_tensor(mapped, tensor)
        else:
            writer.add_tensor(mapped, gguf.quantize(tensor, EIGHT_BITS), raw_dtype=EIGHT_BITS)
