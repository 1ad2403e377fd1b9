"""Finds a loop that looks alive and learns nothing."""
