"""Setting up: a repository with `init`, a laptop with `install`."""
