"""The real dispatcher, commands, bridges and links, on a simulated clock and against simulated agents."""
