"""Tables saved as text, however people save them."""
