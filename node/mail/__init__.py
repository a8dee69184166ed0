"""Messages, shares and requests, and what each side is told about them."""
