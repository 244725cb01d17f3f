"""The Model Context Protocol. Only `server`, `over_http` and `client` import the extra `mcp`."""
