"""Readers of what Terraform and OpenTofu write: state, plan, UI stream and schema."""
