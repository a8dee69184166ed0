"""What an agent is given: the gate, its constitution, its halts, and packets that fit a budget."""
