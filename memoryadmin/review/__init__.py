"""The gate that judges writes, and the queue where people decide the held ones."""
