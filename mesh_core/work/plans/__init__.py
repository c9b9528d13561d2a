"""Plans: steps with dependencies, carried across agents by the dispatcher."""
