"""`driftlog scan` on a generated repository, beside the same `init` and `plan` commands run bare."""
