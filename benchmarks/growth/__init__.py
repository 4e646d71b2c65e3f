"""How time and memory grow with resources, history and callers."""
