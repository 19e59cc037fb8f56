"""What pip and pytest start. It stands outside `graphkit` so that neither has to wait for NumPy's import."""
