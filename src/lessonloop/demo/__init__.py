"""The whole loop on bundled sessions, in a scratch folder."""
