import re

# The variables that Rawi reads. A developer's own, such as a real key, must never reach a test.
OWN_SETTINGS = re.compile(
    r"RAWI_(?!TEST_)|ANTHROPIC_|OPENAI_|COMPATIBLE_|BRAVE_API_KEY|TAVILY_API_KEY|DATABASE_URL|REDIS_URL"
)
