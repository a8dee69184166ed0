"""For implementers: the runner of the vectors, tests of a live server, and the explainer of wire objects."""
