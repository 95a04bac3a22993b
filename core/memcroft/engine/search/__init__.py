"""Finding the memories that match a filter or are near a query."""
