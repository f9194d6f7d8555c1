"""Row `wide`: every command, Python call, route and console page, at the usual size and at ten times that."""
