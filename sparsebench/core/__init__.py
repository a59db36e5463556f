"""What every problem shares: the problem and solver protocols, the recorder, errors, limits."""
