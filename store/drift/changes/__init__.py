"""From a plan's entries to one `AttributeChange` for each changed attribute."""
