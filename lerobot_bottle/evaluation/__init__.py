"""Playing seeds, and reporting what happened."""
