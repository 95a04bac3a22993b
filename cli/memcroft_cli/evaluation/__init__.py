"""`memcroft eval`: how well a store recalls, measured on conversations and queries from a file."""
