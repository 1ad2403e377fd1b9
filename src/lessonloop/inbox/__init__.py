"""What laptops and reviewers leave on the team's remote."""
