"""From stored messages to a new model version."""
