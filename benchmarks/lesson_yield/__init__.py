"""The `yield` benchmark: how many known lessons the installed commands take from a history to a proof.

It imports nothing of the product, and reads only its output and its stored formats.
"""
