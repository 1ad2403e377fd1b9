"""Running one case in one arm: a new workspace, a sandbox, and a relay that holds the credentials."""
