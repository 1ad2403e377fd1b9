"""Tries merged lessons again, and proposes to retire those that are no longer needed."""
