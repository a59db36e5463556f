"""A folder per problem. Its `__init__` lists `KINDS` and imports nothing heavy."""
