"""A module per command, each with a `command`.

`--help` imports all of them, so each imports its step inside the function that runs it.
"""
