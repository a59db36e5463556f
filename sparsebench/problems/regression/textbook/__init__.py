"""Methods as their papers state them, on all the columns at once."""
