"""The text that a model is shown: `lines` writes it, and `quoting` finds it again."""
