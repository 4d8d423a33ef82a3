"""The groups of jobs that `peers.py` runs."""
