"""A download that resumes where it broke off, and is checked against the hub's digest."""

import hashlib
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import httpx2

Progress = Callable[[int, int], None]  # the bytes done, and the total


class DownloadError(Exception):
    pass


def download(url: str, target: Path, progress: Progress = lambda done, total: None) -> Path:
    if target.exists():
        return target
    partial = target.with_name(target.name + ".partial")
    try:
        digest = _fetch_the_rest(url, partial, progress)
    except httpx2.HTTPError as error:
        raise DownloadError(f"the download from {httpx2.URL(url).host} broke off ({type(error).__name__})") from error
    if digest and digest != _sha256(partial):
        partial.unlink()
        raise DownloadError("the download was damaged, and starts again")
    return partial.rename(target)


def _fetch_the_rest(url: str, partial: Path, progress: Progress) -> str | None:
    """Complete the partial file, and return the SHA-256 that the hub gives for it, if any."""
    done = partial.stat().st_size if partial.exists() else 0
    headers = {"accept-encoding": "identity"}
    if done:
        headers["range"] = f"bytes={done}-"
    with httpx2.stream("GET", url, headers=headers, follow_redirects=True, timeout=120) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink()
            return _fetch_the_rest(url, partial, progress)
        if response.is_error:
            raise DownloadError(f"{url} answered {response.status_code}")
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:  # it sends the whole file after all
            done = 0
        total = done + int(response.headers.get("content-length", 0))
        with partial.open("ab" if done else "wb") as file:
            for data in response.iter_bytes():
                done += file.write(data)
                progress(done, total)
    # The hub names a large file's digest in its own answer, before any redirect to a store.
    first_answer = response.history[0] if response.history else response
    tag = first_answer.headers.get("x-linked-etag") or first_answer.headers.get("etag", "")
    digest = re.search(r"\b[0-9a-f]{64}\b", tag)
    return digest[0] if digest else None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
