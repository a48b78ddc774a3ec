"""Finds out, without a collective call, that the ranks of a job do not divide one epoch."""
