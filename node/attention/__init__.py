"""What a person must be told: alarms, the hook that announces them, and faults that trying again does not cure."""
