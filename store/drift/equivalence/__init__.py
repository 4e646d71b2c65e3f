"""Whether two values mean the same, and under which named rule."""
