"""A model's report as one HTML file that needs nothing else."""
