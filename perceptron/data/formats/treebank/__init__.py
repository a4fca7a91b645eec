"""CoNLL-U for a parser or a joint tagger, which fill in several columns."""
