"""Finds conflicts and duplicates by meaning, with an entailment model that runs on the CPU."""
