"""From stored messages to transcripts: cleaning, masking and pairing."""
