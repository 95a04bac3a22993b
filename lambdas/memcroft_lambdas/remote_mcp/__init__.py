"""MCP over HTTP, with no sessions and no SDK. It is imported at its first request, not at a cold start."""
