"""A model of Bionic's and glibc's loaders, and of what the LiteRT-LM engine asks of them."""
