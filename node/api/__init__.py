"""The ways in for programs: Python, HTTP and MCP. Each calls the registry, and none has a write path of its own."""
