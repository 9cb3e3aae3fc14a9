"""Memory: what a server's people have said, indexed by words and by meaning, and recalled for a reply."""
