"""The commands, in one module for each subject. Each stands beside the function that prints its result for people."""
