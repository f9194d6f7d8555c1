"""The keeper: one process for each account, which is the parent of that account's tasks and outlives the agent."""
