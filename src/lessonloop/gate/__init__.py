"""The required check: a lesson gets in only when its case fails without it and passes with it."""
