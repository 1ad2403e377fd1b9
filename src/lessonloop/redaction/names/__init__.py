"""Finds people and companies that nobody listed."""
