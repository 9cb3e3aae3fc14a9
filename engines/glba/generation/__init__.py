"""From a prompt to a reply: scheduling, sampling, beam search, filters and ranking."""
