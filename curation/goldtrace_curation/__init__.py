"""From reviewed traces and files to versioned datasets."""
