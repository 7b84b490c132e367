"""LangGraph's stores and checkpointers."""
