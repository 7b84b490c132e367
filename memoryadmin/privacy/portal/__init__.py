"""“What the assistant remembers”: the pages of the person whom the memories are about."""
