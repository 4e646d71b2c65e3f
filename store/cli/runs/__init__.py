"""The commands that run Terraform or OpenTofu."""
