"""Each kind of work beside its peer, in one run, on one PostgreSQL with durability and encryption on."""
