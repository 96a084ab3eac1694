"""Records, the run folder that holds them, and checks on what they claim."""
