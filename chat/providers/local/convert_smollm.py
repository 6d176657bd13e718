"""Converts SmolLM2's BF16 safetensors to a quantised GGUF, without torch."""

import json
from pathlib import Path
from typing import Any

import gguf

from chat.providers.local import weights
from chat.providers.local.weights import EIGHT_BITS, FOUR_BITS

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


def convert(folder: Path, target: Path) -> None:
    config, tokenizer, tokenizer_config = (json.loads((folder / name).read_bytes()) for name in FILES)
    with weights.writing(target, "llama", config) as writer:
        _describe(writer, config)
        _add_vocabulary(writer, config, tokenizer, tokenizer_config["chat_template"])
        _add_tensors(writer, config, folder)


def _add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    # Four bits triple the large model's speed. The small ones cannot spare the precision.
    usual = FOUR_BITS if config["hidden_size"] >= 2048 else EIGHT_BITS
    for name, tensor in weights.read(folder):
        if "q_proj" in name or "k_proj" in name:
            heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            # llama.cpp rotates interleaved pairs, where these weights rotate two halves.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        mapped = str(names.get_name(name, try_suffixes=(".weight",)))
        if tensor.ndim == 1:
            writer.add_tensor(mapped, tensor)
        else:
            kind = EIGHT_BITS if "embed" in name or "v_proj" in name else usual
            writer.add_tensor(mapped, gguf.quantize(tensor, kind), raw_dtype=kind)


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], template: str) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
