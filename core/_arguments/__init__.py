"""From a user's arguments to checked arrays, partitions and labels."""
