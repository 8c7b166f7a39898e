"""What every layer stands on: settings, paths, errors, files and git."""
