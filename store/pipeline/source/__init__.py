"""What a run knows of its source: the files, their fingerprint and the commit."""
