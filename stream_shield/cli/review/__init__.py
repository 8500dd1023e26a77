"""The commands that read what the shield has done."""
