"""What every step shares: errors, files, git, YAML, settings and the terminal."""
