"""The part of the HCP Terraform API that keeps state, for the `cloud` and `remote` backends. Runs stay local."""
