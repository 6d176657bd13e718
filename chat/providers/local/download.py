"""A download that resumes where it broke off, and is checked against the hub's digest."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import httpx2


class DownloadError(Exception):
    pass


def download(url: str, target: Path, progress: Callable[[int, int], None] = lambda done, total: None) -> Path:
    if target.exists():
        return target
    partial = target.with_name(target.name + ".partial")
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"accept-encoding": "identity"} | ({"range": f"bytes={have}-"} if have else {})
    try:
        with httpx2.stream("GET", url, headers=headers, follow_redirects=True, timeout=120) as response:
            if response.status_code == 416:
                partial.unlink()
                return download(url, target, progress)
            if response.is_error:
                raise DownloadError(f"{url} answered {response.status_code}")
            have = have if response.status_code == 206 else 0
            total = have + int(response.headers.get("content-length", 0))
            with partial.open("ab" if have else "wb") as file:
                for data in response.iter_bytes():
                    progress(have := have + file.write(data), total)
    except httpx2.HTTPError as error:
        raise DownloadError(f"the download from {httpx2.URL(url).host} broke off ({type(error).__name__})") from error
    # The hub names a large file's SHA-256 in its own answer, before any redirect to a store.
    first = (response.history or [response])[0].headers
    if digest := re.search(r"\b[0-9a-f]{64}\b", first.get("x-linked-etag") or first.get("etag", "")):
        with partial.open("rb") as written:
            intact = hashlib.file_digest(written, "sha256").hexdigest() == digest[0]
        if not intact:
            partial.unlink()
            raise DownloadError("the download was damaged, and starts again")
    return partial.rename(target)
