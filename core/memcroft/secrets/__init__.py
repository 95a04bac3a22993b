"""Finding secrets in text, and editing every text that a message or a note holds."""
