"""The linear LMS estimate: the best one that is linear in the data."""
