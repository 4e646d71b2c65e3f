"""What an attribute is set from."""
