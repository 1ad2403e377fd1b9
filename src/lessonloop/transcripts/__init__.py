"""Reads Claude Code transcripts into the moments that a lesson can come from."""
