"""The commands that read and restore state."""
