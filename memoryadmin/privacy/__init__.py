"""A person's requests: see, restrict or erase their data in every store, and show the proof."""
