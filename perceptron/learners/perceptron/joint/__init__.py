"""`TYPE=joint`: a tagger of several columns of CoNLL-U at once, and of lemmas."""
