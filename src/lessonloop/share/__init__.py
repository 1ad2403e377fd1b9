"""Letting proposals leave the laptop."""
