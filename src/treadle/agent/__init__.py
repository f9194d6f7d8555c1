"""Runs tasks on one machine."""
