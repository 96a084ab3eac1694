"""One text into one record."""
