"""The clock, deadlines, threads and AWS clients."""
