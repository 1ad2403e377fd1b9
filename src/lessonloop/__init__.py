"""Turns a team's real misses with Claude Code into small lessons, each proven by an eval."""
