"""Real parts for tests, and stand-ins for the only two that cannot be had: the model API and GitHub's."""
