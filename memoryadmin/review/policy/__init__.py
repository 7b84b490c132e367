"""A project's ordered rules, from a write and its signals to a verdict."""
