"""Count reports: interval counts from the store or a recount, and their file formats."""
