"""Running `terraform` or `tofu`, and reading what it leaves in a folder."""
