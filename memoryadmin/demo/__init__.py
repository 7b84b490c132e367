"""A support agent for a fictional shop. It reaches memoryadmin only as any other agent would."""
