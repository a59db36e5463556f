"""Where data comes from: generators, file readers, named sets, and preprocessing."""
