"""What LeRobot discovers, and the only code that patches it."""
