"""Configuration files, read into one validated settings value."""
