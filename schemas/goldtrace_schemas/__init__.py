"""The models and encodings that every component shares."""
