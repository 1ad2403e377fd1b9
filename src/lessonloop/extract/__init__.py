"""The daily job: from a laptop's sessions to at most three new proposals."""
