"""The contract between client and engine: operations, their requests and their fields."""
