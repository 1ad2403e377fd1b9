"""Moves instructions that a team already has into the lesson folders, word for word."""
