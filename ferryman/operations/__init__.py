"""What an operator can ask and do. The command line and the console are its two faces."""
