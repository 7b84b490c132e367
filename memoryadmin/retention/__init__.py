"""Expires memories under the rules that an administrator sets."""
