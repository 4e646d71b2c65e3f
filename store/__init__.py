"""driftlog: an event-sourced state store for Terraform and OpenTofu."""
