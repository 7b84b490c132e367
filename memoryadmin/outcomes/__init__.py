"""How runs went, and how those that used a memory compare with those that did not."""
