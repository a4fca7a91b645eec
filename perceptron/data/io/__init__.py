"""The user's files as blocks of text: finding, unpacking and decoding them."""
