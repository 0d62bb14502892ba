"""`init`, the workflows that it writes, and what those ask of the pins at each run."""
