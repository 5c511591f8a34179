"""Studies of speed and accuracy. All their data are simulated; docs/ gives the results."""
