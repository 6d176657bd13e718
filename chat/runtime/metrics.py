"""What /metrics reports to Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

from chat.runtime import tasks

running_replies = Gauge("rawi_running_replies", "Replies that this process is writing")
first_token = Histogram(
    "rawi_first_token_seconds",
    "Time from a model call to its first token",
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64),
)
tokens = Counter("rawi_tokens", "Tokens by kind; input includes those read from and written to the cache", ["kind"])
calls = Counter("rawi_model_calls", "Model calls by outcome", ["outcome"])
misses = Counter("rawi_cache_misses", "Calls that did not read the previous request back", ["cause"])
Gauge("rawi_background_tasks", "Tasks that no request owns").set_function(lambda: len(tasks.running))
