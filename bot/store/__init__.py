"""SQLite in plain SQL, one module per subject."""
