"""Find stored figures inside a query, and a query inside stored pictures."""
