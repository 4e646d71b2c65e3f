"""A file for each family of causes. A rule takes a change, and gives a finding if the evidence is there."""
