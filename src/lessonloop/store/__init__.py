"""What a laptop remembers of one repository: a SQLite file, changed a transaction at a time."""
