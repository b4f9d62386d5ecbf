"""Finds attention among a model's operators, however it is spelled, and makes one call of it."""
