"""One question to a model and its typed answer, through the SDK or the user's own `claude`."""
