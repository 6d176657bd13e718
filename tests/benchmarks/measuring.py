import itertools
import random
import time
from statistics import median

import psutil

_chance = random.Random(0)
VOCABULARY = [
    "".join(_chance.choices("bcdfghklmnprtvz", k=3)) + _chance.choice("aou") + _chance.choice("kmpt")
    for _ in range(20_000)
]
_ZIPF = list(itertools.accumulate(1 / (rank + 20) for rank in range(len(VOCABULARY))))


def prose(chance, words):
    """Made-up words, as common or rare as the words of real text are once its stop words are dropped."""
    return " ".join(chance.choices(VOCABULARY, cum_weights=_ZIPF, k=words))


def median_ms(work, times=9):
    def once():
        began = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began)

    once()
    return median(once() for _ in range(times))


def mebibytes(pid):
    return psutil.Process(pid).memory_info().rss / 2**20


def cpu_seconds(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])
