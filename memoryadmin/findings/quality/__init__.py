"""The checks that each memory gets once, after everything else: its support, and its meaning."""
