"""The records that pass from a laptop to the team."""
