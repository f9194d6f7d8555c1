"""Scheduling, and the lives of jobs, tasks and nodes. Pure and deterministic: events in, effects out."""
