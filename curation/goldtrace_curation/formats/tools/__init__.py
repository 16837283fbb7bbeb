"""Other tools' files. Each converter keeps a row as it was and adds its fields as a case."""
