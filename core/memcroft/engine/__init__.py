"""The use cases, one to a file. They run in the Lambda, or in the process of a direct client."""
