"""The daemon's side of watching: which stacks are due, who holds each check, and noticing silence."""
