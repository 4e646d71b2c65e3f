"""Read tables, each a fold over the log. They hold no values, so a secret learnt later needs no purge of them."""
