"""The team's remote: its refs, GitHub's API, and the requests that put a lesson before a person."""
