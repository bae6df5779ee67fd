"""`check`: measuring a user's arm and cameras before anything moves."""
