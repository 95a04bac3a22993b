"""How memories are laid out as table items, and how a change to a space commits."""
