"""A trained policy made ready for others: its bundle and its card."""
