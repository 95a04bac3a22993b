"""The table in a local SQLite file."""
