"""What model calls and memories cost, in tokens and in money."""
