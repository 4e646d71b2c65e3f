"""`driftlog scan`, and the forms of its inventory."""
