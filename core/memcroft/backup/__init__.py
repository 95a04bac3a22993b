"""The public format of an export."""
