"""Who may do what: members, agents and their grants, folder policies, contacts and approvals."""
