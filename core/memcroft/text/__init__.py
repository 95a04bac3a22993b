"""Words, stems and passages. They are part of the stored format, so they cannot be tuned."""
