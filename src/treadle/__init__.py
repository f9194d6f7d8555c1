"""Treadle, a cluster resource manager."""
