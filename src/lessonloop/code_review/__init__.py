"""Lessons from code review: the threads of merged pull requests go through the laptop's extractor."""
