"""What happened and how each stack stands."""
