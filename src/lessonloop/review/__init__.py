"""Takes a reviewer through the week's requests."""
