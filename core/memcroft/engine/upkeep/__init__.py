"""Checking and rebuilding what is derived from a space's memories, and changing its embedder."""
