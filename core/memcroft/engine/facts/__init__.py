"""The links between memories: sources, versions, and what is deleted with what."""
