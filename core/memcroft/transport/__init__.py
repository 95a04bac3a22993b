"""What runs in the caller's process: retries, paging, and the two ways that a call travels."""
