"""Whether the model got better, as Markdown and as a page."""
