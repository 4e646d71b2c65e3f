"""Finding the stacks of a repository, and checking them all."""
