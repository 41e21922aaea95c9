"""The things that an operator can do. The command line and the console both call these, and add only the display."""
