"""Models of Bionic's and glibc's loaders, and of the systems that they belong to."""
