"""What training learns: the head, n-gram counts, and the version that stores them."""
