"""What is counted while a build runs: findings, the census, and the figures and samples of the report."""
