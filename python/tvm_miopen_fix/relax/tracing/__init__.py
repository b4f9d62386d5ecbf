"""Traces each call of a library back to the model's nodes, for the profile. It changes no code."""
