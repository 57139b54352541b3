"""The belief model: physics, learned compensation and noise, and the file that holds them."""
