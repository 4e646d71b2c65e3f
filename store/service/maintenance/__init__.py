"""Work on the whole database, from opening it to pruning it."""
