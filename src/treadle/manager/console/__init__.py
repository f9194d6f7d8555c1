"""The manager's side of the console: sessions, and the facts on each page."""
