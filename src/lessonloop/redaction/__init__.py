"""Hides secrets and people, and keeps technical text readable."""
