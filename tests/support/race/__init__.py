"""Processes that work on one table at once and are killed, and the model that judges them."""
