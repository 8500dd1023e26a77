"""What the OMS reports: fills, endings, corrections and positions."""
