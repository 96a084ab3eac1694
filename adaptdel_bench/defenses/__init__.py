"""What a leaderboard row measures: a base classifier under one kind of noise."""
