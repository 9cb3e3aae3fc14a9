"""From transcripts to a version: passages, cached backbone states, and fitting the head."""
