"""Our side of the hooks: registering them, and reading what they leave."""
