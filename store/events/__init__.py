"""Event types, their stored form, and the decisions that follow from them alone."""
