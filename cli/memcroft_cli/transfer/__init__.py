"""Import and export: the two commands, and the readers of the files that people have."""
