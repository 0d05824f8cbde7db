"""The commands, by the job that they do."""
