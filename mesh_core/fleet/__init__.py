"""Window names, discovery, screen reading, capacity and the registry."""
