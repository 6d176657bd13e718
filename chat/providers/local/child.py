"""The child process: fetches a model, then serves it with llama.cpp on loopback.

Its first line of input is its orders, and it reports in JSON lines. It ends when its input closes,
which the kernel sees to however the parent dies.
"""

import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from filelock import FileLock

from chat.providers.local import convert_minilm, convert_smollm, source, weights
from chat.providers.local.download import DownloadError, download

PROGRESS_SECONDS = 0.5
MOST_EMBEDDING_THREADS = 4

_progress_reported_at = 0.0


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent, which may still be finishing a reply
    threading.Thread(target=_end_with_parent).start()
    try:
        model = source.parse(orders["model"]) if "model" in orders else source.EMBEDDING
        path = fetch(model, Path(orders["folder"]))
        _report(stage="loading")
        server = _serve(path, orders["key"], embeds=model is source.EMBEDDING)
    except (DownloadError, OSError, RuntimeError) as error:
        _report(stage="failed", reason=str(error))
        os._exit(1)
    _report(stage="ready", url=server.listening_address)
    threading.Event().wait()


def fetch(model: source.Source, models: Path) -> Path:
    """Return the model's GGUF file, downloading and converting it first if need be."""
    if model.path:
        return model.path
    folder = models / model.repository.replace("/", "--")
    target = folder / f"{model.name}.gguf"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if model.file:
            return download(model.url(model.file), target, _report_progress)
        if not target.exists():
            originals = folder / "originals"
            originals.mkdir(exist_ok=True)
            converter = convert_minilm if model is source.EMBEDDING else convert_smollm
            for name in converter.FILES:
                download(model.url(name), originals / name)
            download(model.url(weights.FILE), originals / weights.FILE, _report_progress)
            _report(stage="converting")
            converter.convert(originals, target)
            shutil.rmtree(originals)
    return target


def _serve(path: Path, key: str, embeds: bool) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.port = 0  # any free one
    params.api_keys = [key]
    params.n_parallel = 1
    params.ui = False
    params.verbosity = 0
    if embeds:
        params.embedding = True
        params.n_ctx = params.n_batch = params.n_ubatch = source.EMBEDDING_CONTEXT_TOKENS
        params.cache_ram_mib = 0
        half_the_cores = max(1, (os.cpu_count() or 1) // 2)  # the rest are for replies
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(half_the_cores, MOST_EMBEDDING_THREADS)
    else:
        params.n_ctx = source.CONTEXT_TOKENS
        params.cache_ram_mib = 1024
    return xllamacpp.Server(params)


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def _report_progress(done: int, total: int) -> None:
    global _progress_reported_at
    if time.monotonic() - _progress_reported_at > PROGRESS_SECONDS or done == total:
        _progress_reported_at = time.monotonic()
        _report(stage="downloading", done=done, total=total)


def _report(**state: object) -> None:
    print(json.dumps(state), flush=True)


if __name__ == "__main__":
    main()
