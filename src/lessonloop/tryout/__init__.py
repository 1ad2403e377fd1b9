"""`lessonloop try`: the real steps, run at once on a repository's whole history, in a scratch clone."""
