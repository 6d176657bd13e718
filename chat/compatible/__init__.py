"""Other programs' protocols: OpenAI's Chat Completions, and MCP."""
