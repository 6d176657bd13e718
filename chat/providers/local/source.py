"""What RAWI_LOCAL_MODEL names, and the built-in embedding model."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

SIZES = ("135M", "360M", "1.7B")
CONTEXT_TOKENS = 8192
EMBEDDING_CONTEXT_TOKENS = 512


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None = None  # a file that is already here
    repository: str = ""
    file: str = ""  # a GGUF in that repository; without one, its safetensors are converted

    @property
    def is_smollm(self) -> bool:
        return "smollm2" in self.name.lower()

    def url(self, file: str) -> str:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return f"{hub}/{self.repository}/resolve/main/{file}"


_MINILM = "paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDING = Source(_MINILM, repository=f"sentence-transformers/{_MINILM}")


def parse(setting: str) -> Source:
    """Read the setting. Raises ValueError, with what to change."""
    size = re.sub(r"^(HUGGINGFACETB/)?(SMOLLM2[- ])?|-INSTRUCT$", "", setting.upper())
    if size in SIZES:
        return Source(f"SmolLM2-{size}", repository=f"HuggingFaceTB/SmolLM2-{size}-Instruct")
    if (path := Path(setting).expanduser()).is_file():
        return Source(path.stem, path=path.resolve())
    if match := re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)[/:](\w[\w./-]*\.gguf)", setting):
        return Source(Path(match[2]).stem, repository=match[1], file=match[2])
    raise ValueError(
        f"RAWI_LOCAL_MODEL must be {', '.join(SIZES)}, the path of a GGUF file that exists, "
        f"or owner/repository/file.gguf, not {setting!r}."
    )
