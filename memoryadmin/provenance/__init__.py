"""Where a version came from."""
