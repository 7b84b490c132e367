class Refused(Exception):
    """A change that cannot be made as things stand. The message is written for whoever asked."""
