"""The published LSTM network as a backbone, trained from nothing on one server's chat. See docs/lstm.md."""
