"""YARN's protocols, as translations into the core's events. Only `keyring` and `door` load with the manager."""
