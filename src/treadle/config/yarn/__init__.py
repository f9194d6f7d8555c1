"""Hadoop's configuration files -> Settings. docs/yarn-compatibility.md says what becomes of each key."""
