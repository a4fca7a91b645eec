"""`TYPE=crf`: a conditional random field, by mixing."""
