"""What the two converters share: reading safetensors without torch, and saving a GGUF whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np

FILE = "model.safetensors"
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0
FOUR_BITS = gguf.GGMLQuantizationType.Q4_0


def read(folder: Path) -> Iterator[tuple[str, "np.ndarray[Any, Any]"]]:
    """Yield each tensor of weights, as float32."""
    with (folder / FILE).open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            file.seek(8 + header_size + start)
            data = file.read(end - start)
            if entry["dtype"] == "F32":
                yield name, np.frombuffer(data, "<f4").reshape(entry["shape"])
            elif entry["dtype"] == "BF16":  # the top half of a float32
                halves = np.frombuffer(data, "<u2")
                yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


@contextmanager
def writing(target: Path, architecture: str, config: dict[str, Any]) -> Iterator[gguf.GGUFWriter]:
    draft = target.with_suffix(".converting")
    writer = gguf.GGUFWriter(draft, architecture)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    yield writer
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.rename(target)
