"""The mathematics: schedules, random draws, vote statistics and certificates."""
