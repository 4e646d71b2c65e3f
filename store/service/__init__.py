"""Commands and queries. Every transaction begins and ends in this package."""
