"""What the loop reads besides proposals, and what it holds back or sheds."""
