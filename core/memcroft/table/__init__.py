"""The port to a store, and its two drivers."""
