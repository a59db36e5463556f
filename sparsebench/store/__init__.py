"""The cache, the result files and the folder that holds them."""
