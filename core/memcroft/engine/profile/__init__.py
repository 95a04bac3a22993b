"""Who the user is: the profile, and the briefing that opens with it."""
