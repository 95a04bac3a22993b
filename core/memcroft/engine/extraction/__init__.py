"""Asking a model for the facts in a conversation, and checking what it proposes."""
