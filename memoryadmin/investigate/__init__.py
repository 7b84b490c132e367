"""From a bad decision to the memory behind it, all that it touched, and the repair."""
