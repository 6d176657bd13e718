import os
import re

# The variables that Rawi reads. A developer's own, such as a real key, must never reach a test.
OWN_SETTINGS = re.compile(
    r"RAWI_(?!TEST_)|ANTHROPIC_|OPENAI_|COMPATIBLE_|BRAVE_API_KEY|TAVILY_API_KEY|DATABASE_URL|REDIS_URL"
)

ON_POSTGRES = os.environ.get("RAWI_TEST_DATABASE") == "postgresql"
# Of the property tests that run a server. Each database has its own, so that CI's two runs try different ones.
SEEDS = [2 * number + ON_POSTGRES for number in range(int(os.environ.get("FUZZ_SEEDS", 1)))]
