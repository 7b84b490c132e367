"""The pages and API routes that draw on several apps."""
