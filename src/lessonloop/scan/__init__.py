"""Shows what keeps going wrong in existing transcripts, with no model and no set-up."""
