"""Leasing and running background jobs."""
