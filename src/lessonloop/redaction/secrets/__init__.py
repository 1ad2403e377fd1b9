"""Finds secrets: by their vendor, by their shape, and by the place where they stand."""
