"""The commands that list, explain and mute findings."""
