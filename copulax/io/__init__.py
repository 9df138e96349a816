"""Files: tables of data, and saved models."""
