"""What the engines share about text: writing systems, the prompt, the sentence encoder and retrieval."""
