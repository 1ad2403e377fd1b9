"""Walking the week's lessons with a reviewer."""
