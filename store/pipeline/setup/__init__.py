"""Making a folder ready to plan, for the commands that run `init` themselves: scans and scheduled checks."""
