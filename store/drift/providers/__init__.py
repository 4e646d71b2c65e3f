"""What is known of each provider, as data. `docs/provider-files.md` describes the files in this folder."""
