"""Label import: from annotation files to a dataset directory."""
