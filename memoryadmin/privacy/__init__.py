"""Deletion requests: erase a person from every store, then from the ledger, and show the proof."""
