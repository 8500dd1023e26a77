"""The state of one partition. Each piece has one owner, which alone changes it and notes that it must be saved."""
