"""Other systems' logs, read as scenarios. docs/traces.md has the formats; read.py is the door."""
