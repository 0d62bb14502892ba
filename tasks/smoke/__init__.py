"""Generation with a real model: the tiny model, the C runner, and its run environments."""
