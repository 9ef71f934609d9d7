"""Group effects: the order of their elimination, their integral and their coordinates."""
