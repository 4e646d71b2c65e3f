"""Who else holds an object or a value, in this stack or another."""
