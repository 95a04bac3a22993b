"""Reading a space as an export, and writing one back."""
