"""Whether the lessons work: one typed value, shown in the terminal, as JSON or as a page."""
