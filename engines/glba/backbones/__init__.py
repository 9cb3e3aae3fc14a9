"""Frozen pretrained language models: finding one, and the two ways of running it."""
