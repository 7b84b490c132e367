"""What the stores hold and why: events as they were observed, and memories folded from them."""
