"""The diagnosis takes a plan and its history, and gives a verdict and findings. It does no I/O."""
