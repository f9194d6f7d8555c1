"""Pools of workers. `roster` has the rules, `pool` the threads, and `backend` what a kind of cluster must offer."""
