"""The child process: fetches the model, then serves it with llama.cpp on loopback.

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

from filelock import FileLock

from chat.providers.local import convert, source
from chat.providers.local.download import DownloadError, download

_reported = 0.0


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent, which may still be finishing a reply
    threading.Thread(target=_end_with_parent).start()
    try:
        path = fetch(source.parse(orders["model"]), Path(orders["folder"]))
        _report(stage="loading")
        server = _serve(path, orders["key"])
    except (DownloadError, OSError, RuntimeError) as error:
        _report(stage="failed", reason=str(error))
        os._exit(1)
    _report(stage="ready", url=server.listening_address)  # type: ignore[attr-defined]
    threading.Event().wait()


def fetch(model: source.Source, models: Path) -> Path:
    if model.path:
        return model.path
    folder = models / model.repository.replace("/", "--")
    target = folder / f"{model.name}.gguf"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if model.file:
            return download(model.url(model.file), target, _progress)
        if not target.exists():
            originals = folder / "originals"
            originals.mkdir(exist_ok=True)
            for name in convert.FILES:
                download(model.url(name), originals / name)
            download(model.url(convert.WEIGHTS), originals / convert.WEIGHTS, _progress)
            _report(stage="converting")
            convert.convert(originals, target)
            shutil.rmtree(originals)
    return target


def _serve(path: Path, key: str) -> object:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.n_ctx, params.n_parallel, params.cache_ram_mib = source.CONTEXT_TOKENS, 1, 1024
    params.ui, params.verbosity = False, 0
    return xllamacpp.Server(params)


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def _progress(done: int, total: int) -> None:
    global _reported
    if time.monotonic() - _reported > 0.5 or done == total:
        _reported = time.monotonic()
        _report(stage="downloading", done=done, total=total)


def _report(**state: object) -> None:
    print(json.dumps(state), flush=True)


if __name__ == "__main__":
    main()
