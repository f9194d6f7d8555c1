"""The HTTP API: routes that translate requests into calls on the manager."""
