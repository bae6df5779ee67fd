"""`act_lite`: an action-chunking transformer sized for a CPU."""
