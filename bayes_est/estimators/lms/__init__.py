"""The LMS estimate: posterior means from draws, with their Monte Carlo errors."""
