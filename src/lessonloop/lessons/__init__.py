"""Lessons and their cases, as a repository holds them."""
