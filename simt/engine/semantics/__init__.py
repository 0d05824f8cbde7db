"""What instructions do. Nothing here knows of time; timed and functional runs both call it."""
