"""Moving one space into another."""
