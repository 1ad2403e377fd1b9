"""The weekly job: many proposals become a few tried lessons, each on its own branch."""
