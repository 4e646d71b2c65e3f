"""`driftlog fix`: from a finding's remedy to an edit of the source, and the plan that proves it."""
