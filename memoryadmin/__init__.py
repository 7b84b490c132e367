"""Provenance, review, retention and deletion for the memory of AI agents."""
